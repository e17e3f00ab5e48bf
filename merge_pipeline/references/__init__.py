"""From a reference's cell to the golden id that it names. resolving.py looks it up."""
