"""Emails and phones that change hands, over days. cases/types.yaml has the plainest stories."""

import pytest

from merge_pipeline import match_record

TYPES = {"email": "email", "phone": "phone", "name": "person_name"}


@pytest.fixture
def people(project):
    def define(crm=None, **more):
        sources = {"crm": {"id": "cid"} | (crm or {}), "shop": {"id": "account"}, "news": {}}
        optional = {"optional": ["phone", "name"]}
        sources = {name: optional | settings for name, settings in sources.items()}
        return project.define(sources, {"match_on": [["email"], ["phone"]]}, fields=TYPES, **more)

    return define


def send(project, day, **files):
    headers = {"crm": "cid,email,name,phone", "shop": "account,email,name,phone", "news": "list,email,name,phone"}
    for source, rows in files.items():
        filled = (row.replace("@", "@example.org") + "," * (3 - row.count(",")) for row in rows.split("/"))
        project.feed(source, day, *filled, header=headers[source])


def entities(project, day):
    """Each golden id by the labels of its rows, such as `1 S1`."""
    labels = ("cid", "account", "list")
    return {" ".join(filter(None, map(row.get, labels))): row["golden_id"] for row in project.table(day)}


def start(project):
    send(project, 1, crm="1,ann@", shop="S1,ann@", news="N1,ann@")
    send(project, 2, crm="1,alder@")
    return project


def test_a_lagging_source_stays_through_two_changes_and_unchanged_days(people):
    project = start(people())
    send(project, 3, crm="1,alder@", shop="S1,ann@")
    send(project, 4, crm="1,third@", shop="S1,alder@")
    send(project, 5, crm="1,", shop="S1,alder@")
    project.run(1, 2, 3, 4, 5)
    assert [entities(project, day) for day in range(2, 6)] == [entities(project, 1)] * 4
    assert project.table(4, "review") == []


def test_a_former_key_is_no_difference_that_forbids_a_lower_tier(people):
    project = people()
    send(project, 1, crm="1,ann@,,+12025550101", shop="S1,,,+12025550101", news="N1,ann@")
    send(project, 2, crm="1,alder@,,+12025550102", shop="S1,,,+12025550101", news="N1,ann@")
    project.run(1, 2)
    assert entities(project, 2) == entities(project, 1)


def test_two_sources_that_leave_one_address_for_two_stay_together(people):
    project = start(people())
    send(project, 2, shop="S1,home@")
    project.run(2)
    assert list(entities(project, 2)) == ["1 S1 N1"]


@pytest.mark.parametrize(("day", "joins"), [(92, True), (93, False)])
def test_a_former_key_joins_new_rows_for_ninety_days(people, day, joins):
    project = people()
    send(project, 1, crm="1,ann@", shop="S0,zed@", news="N0,zed@")
    send(project, 2, crm="1,alder@")
    send(project, day, crm="1,alder@", shop="S0,zed@/S1,ann@")
    project.run(day)
    assert ("1 S1" in entities(project, day)) == joins


def test_after_a_move_only_rows_that_had_the_key_with_an_id_or_the_name_stay(people):
    project = people()
    send(project, 1, crm="1,sales@,Cy Cedar", shop="S1,sales@/S2,other@", news="N1,sales@,Cy Cedar")
    send(project, 2, crm="1,cy@,Cy Cedar")
    send(project, 4, crm="1,cy@,Cy Cedar/2,sales@,Bob Birch", shop="S1,sales@/S2,other@", news="N1,sales@,Cy Cedar")
    send(project, 5, shop="S1,sales@/S2,sales@")
    project.run(1, 2, 3, 4, 5)
    cy = entities(project, 1)["1 S1 N1"]
    assert entities(project, 4)["1 S1 N1"] == cy
    assert entities(project, 5).keys() == {"1 S1 N1", "2 S2"}
    assert entities(project, 5)["1 S1 N1"] == cy


def test_a_row_that_changes_to_her_former_address_is_somebody_else(people):
    """The shop hears first that Bob has her old address."""
    project = people()
    send(project, 1, crm="1,ann@/2,bob@", shop="S1,ann@/S2,bob@", news="N1,ann@")
    send(project, 2, crm="1,alder@/2,bob@")
    send(project, 3, shop="S1,ann@/S2,ann@")
    project.run(1, 2, 3)
    assert entities(project, 3) == entities(project, 1)


def test_an_account_stays_apart_from_the_new_holder_when_its_owner_is_deleted(people):
    project = people(crm={"forget_after": 0})
    send(project, 1, crm="1,sales@", shop="S1,sales@", news="N0,zed@")
    send(project, 2, crm="1,cy@/2,sales@", shop="S1,sales@")
    send(project, 3, crm="2,sales@", shop="S1,sales@")
    project.run(1, 2, 3)
    assert entities(project, 3).keys() == {"2", "S1", "N0"}


def test_an_account_that_is_renamed_goes_with_its_address(people):
    project = people()
    send(project, 1, crm="1,sales@,Ann Alder", shop="S1,sales@,Ann Alder", news="N0,zed@")
    send(project, 2, crm="1,ann@,Ann Alder/2,sales@,Omar Said", shop="S1,sales@,Omar Said")
    project.run(2)
    assert entities(project, 2).keys() == {"1", "2 S1", "N0"}


def test_an_address_that_another_id_has_too_is_no_former_key(people):
    project = people()
    send(project, 1, crm="1,info@/2,info@", shop="S1,info@", news="N0,zed@")
    send(project, 2, crm="1,ann@/2,info@")
    project.run(2)
    assert entities(project, 2).keys() == {"1", "2 S1", "N0"}


def test_a_feed_of_changes_keeps_former_keys_and_so_does_a_pruned_store(people):
    project = start(people(crm={"mode": "changes"}))
    for day in (3, 4, 5):
        send(project, day, crm=f"{day},p{day}@")
    project.run(1, 2, 3, 4)
    ann = entities(project, 1)["1 S1 N1"]
    assert project.cli("prune", "--before", "2026-03-04", "--yes").exit_code == 0
    project.run(5)
    assert entities(project, 5)["1 S1 N1"] == ann


def test_a_steward_can_take_out_a_row_that_only_a_former_key_holds(people):
    project = start(people(overrides="overrides.yaml"))
    project.write("overrides.yaml", "- {separate: {account: S1}, reason: someone else}")
    project.run(2)
    assert entities(project, 2).keys() == {"1 N1", "S1"}


def test_a_record_with_a_former_key_would_join(people):
    project = people()
    send(project, 1, crm="1,ann@", shop="S0,zed@", news="N0,zed@")
    send(project, 2, crm="1,alder@")
    project.run(2)
    answer = match_record(project.spec_file, {"email": "Ann@example.org"}, store=project.store_location)
    assert answer["golden_id"] == entities(project, 2)["1"]


def test_erasing_reaches_the_rows_under_a_former_key_and_spares_a_stranger_on_her_mailbox(people):
    project = people()
    send(project, 1, crm="1,ann@,Ann Alder", shop="S1,ann@", news="N1,info@,Cleo Cedar/N2,info@,Omar Said")
    send(project, 2, crm="1,alder@,Ann Alder", shop="S1,ann@", news="N1,info@,Cleo Cedar/N2,info@,Omar Said")
    project.run(1, 2)
    for who in ("cid=1", "list=N1"):
        assert project.cli("erase", who, "--yes").exit_code == 0
    send(project, 3, crm="1,alder@,Ann Alder", shop="S1,ann@", news="N3,info@,Cleo Cedar/N2,info@,Omar Said")
    project.run(3)
    assert entities(project, 3).keys() == {"N2"}


@pytest.mark.parametrize("gap", [0, 2])
@pytest.mark.parametrize(("name", "is_the_same"), [("Bob Birch", False), ("Annie Alder", True)])
def test_a_deleted_contacts_address_under_a_new_id_is_hers_unless_the_name_differs(people, gap, name, is_the_same):
    project = people(crm={"mode": "changes", "deleted_when": {"phone": ["gone"]}})
    send(project, 1, crm="1,ann@,Ann Alder", shop="S0,zed@", news="N0,zed@")
    send(project, 2, crm="1,,,gone" + f"/2,ann@,{name}" * (not gap))
    send(project, 4, crm=f"2,ann@,{name}")
    project.run(1, 2, 3, 4)
    assert (entities(project, 4)["2"] == entities(project, 1)["1"]) == is_the_same


def owners_of_one_mailbox(project, days, **settings):
    """Each family name beside each golden id that it has had."""
    project.define({"a": settings}, {"match_on": [["email"]]}, fields={"email": "email", "name": "person_name"})
    for day, names in enumerate(days, 1):
        project.feed("a", day, *(f"info@example.org,{name}" for name in names), header="email,name")
        project.run(day)
    ids = (project.ids(day, "name") for day in range(1, len(days) + 1))
    return {(name.split()[1], golden_id) for of_day in ids for name, golden_id in of_day.items()}


def test_a_stranger_under_the_same_email_replaces_nobody(project):
    days = [["Ann Alder"], ["Bob Birch"], ["Annie Alder", "Robert Birch"], ["Robert Birch", "Ann Alder"]]
    owners = owners_of_one_mailbox(project, days)
    assert len(owners) == len({golden_id for _, golden_id in owners}) == 2


def test_a_stranger_does_not_get_the_id_of_a_row_that_is_forgotten(project):
    owners = owners_of_one_mailbox(project, [["Ann Alder"], ["Bob Birch"], ["Robert Birch"]], forget_after=0)
    assert len(owners) == len({golden_id for _, golden_id in owners}) == 2


def test_a_day_without_a_name_does_not_hand_an_id_on(project):
    project.define(merge={"match_on": [["email"]]}, fields={"email": "email", "name": "person_name"})
    for day, name in enumerate(["Cleo Cedar", "", "", "Omar Said"], 1):
        project.feed("a", day, f"info@example.org,{name}", header="email,name")
        project.run(day)
    assert project.ids(4, "name")[None] == project.ids(1, "name")["Cleo Cedar"] != project.ids(4, "name")["Omar Said"]


def test_declaring_the_types_later_gives_each_holder_of_a_mailbox_one_id(project):
    project.define(merge={"match_on": [["email"]]})
    for day, name in enumerate(["Hugo Elm", "Nora Fir"], 1):
        project.feed("a", day, f"desk@example.org,{name}", header="email,name")
    project.run(1, 2)
    held_now = project.ids(2, "name")["Nora Fir"]
    project.define(merge={"match_on": [["email"]]}, fields={"email": "email", "name": "person_name"}).run(1, 2, 1)
    assert project.ids(1, "name")["Hugo Elm"] == project.ids(2, "name")["Hugo Elm"] != held_now
    assert project.ids(2, "name")["Nora Fir"] == held_now


def test_an_erased_row_that_similarity_joined_stays_out_when_its_other_values_change(project):
    project.define(merge={"match_on": [{"similar": ["name", "street"]}]}, fields={"name": "person_name"})
    for day in (1, 2):
        rows = [f"Ann Alder,12 Mill Lane,{day}", f"Ann Alder,4 Quay Street,{day}", f"Zed Oak,9 Canal Row,{day}"]
        project.feed("a", day, *rows, header="name,street,orders")
        project.run(day)
        assert day == 2 or project.cli("erase", "street=12 Mill Lane", "--yes").exit_code == 0
    assert project.values(2, "street") == [("4 Quay Street",), ("9 Canal Row",)]
