"""The detection task: read a detector's boxes, and score them by COCO's mAP. Start with `task.py`.

`results_json` and `yolo_text` read files, `mapping` finds the split's pages and classes, and
`precision` matches detections to true boxes and turns the matches into AP.
"""
