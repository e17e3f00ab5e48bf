"""Who may do what behind a sign-in proxy. Every request here goes to the test's own servers on loopback."""

import contextlib
import json
import shutil
import socket
import subprocess

import pytest
from playwright.sync_api import expect

from merge_pipeline_tests.server import eventually
from merge_pipeline_tests.steward import SIGNED, at_the_console

SECRET = "correct horse battery"
ACCESS = {
    "secret": SECRET,
    "user_header": "X-Forwarded-Email",
    "groups_header": "X-Forwarded-Groups",
    "stewards": ["*@stewards.example.org", "group:mdm"],
    "may_reveal": ["chief@stewards.example.org"],
}
STEWARD = "one@stewards.example.org"
NGINX = """
daemon off; pid nginx.pid; error_log stderr; master_process off; events {{}}
http {{
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server {{
    listen 127.0.0.1:{port};
    location /mdm/ {{
      proxy_pass {console};
      proxy_set_header X-Forwarded-Host $http_host;
      proxy_set_header X-Forwarded-Email {user};
      proxy_set_header Authorization "Bearer {secret}";
    }}
  }}
}}
"""


@pytest.fixture(autouse=True)
def conflict(project):
    project.define(fields={"von": {"private": True}}).feed("a", 1, "V1,hush,1", "V2,hush,2")
    project.run(1)


@pytest.fixture
def steward(project):
    with at_the_console(project.spec_file, project.store_location, **ACCESS, base_path="/mdm") as steward:
        yield steward


def sign_in(steward, name, groups=""):
    signed_in = {"Authorization": f"Bearer {SECRET}", "X-Forwarded-Email": name, "X-Forwarded-Groups": groups}
    steward.session.headers.update(signed_in)


def test_the_header_counts_only_with_the_secret(steward):
    steward.ask("GET", "/latest", 401, headers={"X-Forwarded-Email": STEWARD})
    steward.ask("GET", "/latest", 403, headers={"Authorization": f"Bearer {SECRET}"})


def test_a_reader_reads_and_no_more(project, steward):
    sign_in(steward, "reader@example.org", "sales, mdm-readers")
    assert steward.get("/search", q="V1")["total"] == 1
    assert "is a reader" in steward.decide(403, item=0, choice="same")
    steward.undo("any", 403)
    for path in ("/rebuild", "/latest/teach/answers", "/latest/teach/model"):
        steward.ask("POST", path, 403, json={})
    assert "data-decide" not in steward.send("GET", "/specs/cars/latest/review").text
    assert not project.spec.all_overrides


@pytest.mark.parametrize(("name", "may"), [(STEWARD, False), ("Chief@stewards.example.org", True)])
def test_private_values_are_only_for_those_allowed(project, steward, name, may):
    sign_in(steward, name)
    status = 200 if may else 403
    for path in ("/search?q=V", f"/entities/{project.ids(1)['V1']}?", "/review?", "/decisions?"):
        for start in ("/api/cars/latest", "/specs/cars/latest"):
            assert steward.send("GET", f"{start}{path}&reveal=1").status_code == status
    steward.post("/preview?reveal=1", {}, status)
    assert (steward.get("/search", q="hush")["total"], steward.get("/review", q="hush")["total"]) == (2 * may, may)
    steward.post("/match", {"record": {"von": "hush"}}, status)
    for when in ("a.von like 'h%'", "A.VON like 'h%'", """b."von" like 'h%'"""):
        assert steward.send("GET", "/api/cars/latest/review", params={"when": when}).status_code in (status, 400)
    for when in ("a::text like '%hush%'", "columns(*)::text like '%hush%'"):
        steward.get("/review", 400, when=when)
    steward.decide(status, entity=project.ids(1)["V1"], set={"von": "a guess"})
    steward.decide(status, when="a.von like 'h%'", count=1, choice="dismiss")


def test_the_log_names_who_decided_and_who_undid_and_the_spec_is_not_edited(project, steward):
    spec = project.spec_file.read_bytes()
    sign_in(steward, STEWARD)
    decision = steward.decide(item=0, choice="same", author="someone else")
    assert [one.author for one in project.spec.all_overrides] == [STEWARD]
    assert project.run(1).golden_rows == 1
    sign_in(steward, "zoë@example.org".encode(), "sales,mdm")
    steward.undo(decision)
    assert [
        (one["event"], one["user"], one["decision"], one["reason"]) for one in steward.ask("GET", "/log")["log"]
    ] == [
        ("undone", "zoë@example.org", decision, "I asked"),
        ("decided", STEWARD, decision, "I asked"),
    ]
    assert (project.spec_file.read_bytes(), project.spec.all_overrides) == (spec, ())


def test_a_body_may_come_in_chunks_but_not_without_end(steward):
    sign_in(steward, STEWARD)
    body = json.dumps(SIGNED | {"item": 0, "choice": "same"}).encode()
    as_json = {"Content-Type": "application/json"}
    steward.ask("POST", "/latest/decisions", 413, headers=as_json, data=iter([body, b" " * (1 << 20)]))
    steward.ask("POST", "/latest/decisions", headers=as_json, data=iter([body[:9], body[9:]]))


@contextlib.contextmanager
def behind_nginx(console, folder):
    if not (nginx := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")):
        pytest.skip("needs nginx")
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX.format(port=port, console=console, user=STEWARD, secret=SECRET))
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            yield f"http://127.0.0.1:{port}/mdm/"
        finally:
            proxy.terminate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_under_a_path_that_the_proxy_takes_off_in_chromium(project, steward, page, tmp_path):
    requested = []
    page.on("response", lambda response: requested.append((response.url, response.ok or response.status == 307)))
    with behind_nginx(f"{steward.url}/", tmp_path) as url:
        page.goto(url)
        page.fill("#find", "V1")
        page.keyboard.press("Enter")
        expect(page.locator("#history")).to_contain_text("added")
        page.get_by_role("button", name="Same as").click()
        page.keyboard.type("V2")
        page.get_by_role("radio").check()
        page.fill("[name=reason]", "one car")
        page.keyboard.press("Enter")
        page.get_by_text("Preview and rebuild").click()
        page.get_by_role("link", name="Log").click()
        expect(page.locator("main table")).to_contain_text(STEWARD)
    assert [one for one in requested if not (one[0].startswith(url) and one[1])] == []


def test_under_a_path_that_the_proxy_leaves_on_in_firefox(project, steward, tmp_path, request):
    from marionette_driver import Wait, keys, marionette

    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox")
    firefox = marionette.Marionette(bin=program, headless=True, port=free_port(), gecko_log=str(tmp_path / "log"))

    def find(selector, text=""):
        def with_the_text(_):
            return next((one for one in firefox.find_elements("css selector", selector) if text in one.text), None)

        return Wait(firefox, 60, ignored_exceptions=Exception).until(with_the_text)

    request.addfinalizer(firefox.cleanup)
    with behind_nginx(steward.url, tmp_path) as url:
        firefox.start_session()
        firefox.navigate(url)
        find("nav a", "Review").click()
        find(".item").send_keys("s")
        find("[name=reason]").send_keys("one car" + keys.Keys.ENTER)
        find(".worked", "1 decided, 0 to go")
        find("#pending a").click()
        find("[data-preview]").click()
        find("#previewed", "2 golden rows would be 1")
    assert [(one.action, one.author) for one in project.spec.all_overrides] == [("link", STEWARD)]
