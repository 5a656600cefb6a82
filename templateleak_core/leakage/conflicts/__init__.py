"""Find the pages whose labels disagree with those of their siblings: the pages of their template.

Start at `finder.py`.
"""
