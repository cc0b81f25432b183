"""Secrets stay secret, text stays text, and large output and long lists stay cheap."""

import json
import os
from urllib.parse import quote, unquote

import pytest

from command import finish

RUN = "run", "job", "--key", "k"
SECRET = 'hunter2 "&/é tail'
WITH_SECRET = {"env": {"TOKEN": SECRET}}


def assert_never_told(site, *results):
    results += tuple(site.expect(0, *args, "job/k") for args in (["show"], ["show", "--json"], ["logs"]))
    assert not [result for result in results if "hunter2" in result.out + result.err]
    assert not [path for path in site.state.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_secret_is_masked_in_exceptions_output_and_responses(site, server):
    handlers = """
    def blab(task):
        import json, threading, urllib.parse
        secret = task.secrets["TOKEN"]
        print(secret, json.dumps(secret), urllib.parse.quote(secret))
        task.log.warning("%r", secret)
        (stray := threading.Thread(target=open, args=[secret])).start()
        stray.join()
        task.progress({"token": secret})
        raise ValueError(secret)
    """
    definition = """
    secrets: {TOKEN: {env: TOKEN}}
    serviceTasks:
      - name: all
        parallel:
          - {name: inside, handler: blab}
          - {name: isolated, handler: blab, timeout: 1m}
          - name: command
            shell: printf %s "${T:0:4}"; sleep 0.05; echo "${T:4}"; cat >&2; exit 1
            env: {T: "{{ $secrets.TOKEN }}"}
            stdin: "{{ $secrets.TOKEN }}"
          - {name: web, http: {url: "{{ api }}/x", query: {token: "{{ $secrets.TOKEN }}"}}}
    """
    site.define(definition, handlers)
    server.answers.append((403, {}))
    failed = site.expect(1, *RUN, "--var", f"api={server.url}", **WITH_SECRET)
    assert unquote(server.requests[0][0]) == f"/x?token={SECRET}" and "***" in failed.err
    assert_never_told(site, failed)


@pytest.mark.parametrize("action", ["handler: leak", "shell: echo x >> marks; echo $TOKEN, output: url"])
def test_a_returned_secret_stops_the_run_before_a_later_task_can_take_the_mask(site, action):
    handlers = """
    def leak(task):
        mark(task)
        return {"url": ["https://" + task.secrets["TOKEN"]]}
    """
    definition = f"""
    secrets: {{TOKEN: {{env: TOKEN}}}}
    serviceTasks:
      - {{name: leak, {action}, noOfRetries: 2, onError: use, nextTask: use}}
      - {{name: use, command: [tee, used], stdin: "{{{{ url }}}}"}}
    """
    site.define(definition, handlers)
    failed = site.expect(1, *RUN, **WITH_SECRET)
    again = site.expect(1, "resume", "job/k", "--var", "other=1", **WITH_SECRET)
    assert "--var url=" in failed.err and not site.marks("used")
    site.expect(0, "resume", "job/k", "--var", "url=safe", **WITH_SECRET)
    assert site.marks("used") == ["safe"] and len(site.marks()) == 1
    assert_never_told(site, failed, again)


def test_each_attempt_reads_its_secret_afresh(site):
    site.write("processes/token", "old\n")
    site.define("""
    secrets: {TOKEN: {file: token}}
    serviceTasks:
      - name: rotate
        shell: echo $T >> marks; echo new > token; [ $T = new ]
        env: {T: "{{ $secrets.TOKEN }}"}
        noOfRetries: 1
    """)
    site.expect(0, *RUN)
    assert site.marks() == ["old", "new"]


ODD_TEXTS = [
    "; rm -rf canary",
    "$(touch made) `touch made`",
    "../../x?y=1#z",
    "..",
    "{{ 6 * 7 }}",
    "a\r\nX-Evil: 1",
]


def test_odd_text_stays_text_in_arguments_urls_and_headers(site, server):
    site.write("processes/canary", "")
    site.define("""
    serviceTasks:
      - {name: copy, set: {copy: "{{ text }}"}}
      - {name: argument, command: [printf, "<%s>", "{{ copy }}"], output: argument}
      - {name: script, shell: 'printf "<%s>" "$TEXT"', env: {TEXT: "{{ copy }}"}, output: script}
      - {name: url, http: {url: "{{ api }}/a/{{ copy }}/b", query: {q: "{{ copy }}"}}, output: path}
      - {name: header, http: {url: "{{ api }}", headers: {X-Note: "{{ copy }}"}}}
    """)
    rows = "".join(json.dumps({"text": text, "api": server.url}) + "\n" for text in ODD_TEXTS)
    site.expect(1, "batch", "job", "--input", "-", input=rows)
    runs = {run.variables["text"]: run for run in site.runs()}
    for text in ODD_TEXTS:
        got, encoded = runs[text].variables, "%2E%2E" if text == ".." else quote(text, safe="")
        assert (got["argument"], got["script"]) == (f"<{text}>", f"<{text}>")
        assert got["path"] == f"/a/{encoded}/b?q={encoded}"
    *harmless, broken = ODD_TEXTS
    assert {headers["X-Note"] for path, headers in server.requests if path == "/"} == set(harmless)
    assert "line break" in runs[broken].error["message"]
    assert (site.processes / "canary").exists() and not (site.processes / "made").exists()


def test_http_retries_by_code_with_one_idempotency_key_and_honours_retry_after(site, server):
    site.define("serviceTasks: [{name: call, http: {url: '{{ api }}'}, retry: {attempts: 9, on: [503]}}]")
    server.answers += [(503, {}), (404, {}), (503, {"Retry-After": "3600"})]
    assert site.expect(1, *RUN, "--var", f"api={server.url}", "--json").json["error"]["code"] == 404
    site.expect(3, "resume", "job/k")
    assert len(server.requests) == 3
    assert len({headers["Idempotency-Key"] for _, headers in server.requests}) == 1


def peak_bytes(site, *args):
    with open(os.devnull, "w") as nowhere:
        process = site.start(*args, stdout=nowhere, stderr=nowhere)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0
    return usage.ru_maxrss * (1 if os.uname().sysname == "Darwin" else 1024)


def stored_bytes(site):
    return sum(path.stat().st_size for path in site.state.rglob("*") if path.is_file())


def test_a_flood_of_output_streams_to_the_log_and_back_in_bounded_memory(site):
    site.define("""
    serviceTasks:
      - {name: flood, shell: head -c $SIZE /dev/zero | tr '\\0' x, env: {SIZE: "{{ size }}"}}
    """)
    size = 100_000_000
    idle = peak_bytes(site, "run", "job", "--var", "size=1")
    assert peak_bytes(site, *RUN, "--var", f"size={size}") < idle + size / 3 and stored_bytes(site) > size
    assert peak_bytes(site, "logs", "job/k") < idle + size / 3


def test_a_long_for_each_takes_linear_space(site):
    definition = "serviceTasks: [{name: each, forEach: {in: items, collect: all}, handler: double}]"
    site.define(definition, "def double(task): return {'n': 2 * task.variables['item']}")
    sizes = []
    for count in 500, 5000:
        run = site.expect(
            0, "run", "job", "--vars", "-", "--json", input=json.dumps({"items": [*range(count)]})
        )
        assert run.json["variables"]["all"] == [{"n": 2 * n} for n in range(count)]
        sizes.append(stored_bytes(site) - sum(sizes))
    assert sizes[1] < 12 * sizes[0] and sizes[1] < 5000 * 500


def test_after_a_crash_a_for_each_repeats_only_the_elements_in_flight(site):
    handlers = """
    def visit(task):
        write("marks", item := task.variables["item"])
        if item in (100, 150, 151):
            hold(task)
        return {"n": item}
    """
    site.define(
        "serviceTasks: [{name: each, forEach: {in: items, concurrency: 3, collect: all}, handler: visit}]",
        handlers,
    )
    runner = site.start(*RUN, "--var", f"items={[*range(200)]}")
    site.held(3)
    runner.kill()
    finish(runner)
    site.open_gate()
    assert site.expect(0, "resume", "job/k", "--json").json["variables"]["all"] == [
        {"n": n} for n in range(200)
    ]
    assert sorted(map(int, site.marks())) == sorted([*range(200), 100, 150, 151])
