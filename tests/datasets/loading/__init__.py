"""Tests of the loading steps that every format shares."""
