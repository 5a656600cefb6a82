"""What turns clusters into templates that people know: names, notes and families.

Start at `named.py`.
"""
