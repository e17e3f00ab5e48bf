"""What a person should look at. The kinds of item are in spec/review_kinds.py."""
