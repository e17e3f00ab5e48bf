"""A few days of one source's files, told as a text for each day with spaces between its rows."""


def send(project, *days, header="vin,von,model,color", source="a"):
    """None stands for a day without a file."""
    for day, rows in enumerate(days, 1):
        if rows is not None:
            project.feed(source, day, *rows.split(), header=header)


def after(project, *days, header="vin,von,model,color"):
    """Runs the last day, and returns its number."""
    send(project, *days, header=header)
    project.run(len(days))
    return len(days)


def listed(project, day, kind):
    """The keys of each review item of this kind."""
    return sorted(sorted(item["keys"]) for item in project.table(day, "review") if item["kind"] == kind)
