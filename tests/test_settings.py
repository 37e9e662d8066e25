import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from shotsift.cli.parser import COMMANDS, build_parser, module_of
from shotsift.config.settings import FIELDS, flag, load_settings
from shotsift.core.errors import BadInputError
from shotsift.evaluation.topics import read_topics


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path):
    file = tmp_path / "s.toml"
    file.write_bytes(
        b'\xef\xbb\xbflimit = 1\r\nthreads = 1\r\nall-frames = true\r\ndata = "index"\r\n'
    )
    environment = {"SHOTSIFT_CONFIG": str(file), "SHOTSIFT_LIMIT": "2", "SHOTSIFT_THREADS": "2"}
    settings = load_settings({"limit": "3"}, environment)
    assert (settings.limit, settings.threads, settings.all_frames) == (3, 2, True)
    assert settings.data == tmp_path / "index"


@pytest.mark.parametrize("argv", [["--data", "x", "status"], ["status", "--data", "x"]])
def test_data_may_come_before_or_after_the_command(argv):
    assert load_settings(vars(build_parser().parse_args(argv)), {}).data == Path("x")


def help_of(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([*command.split(), "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("command", [*COMMANDS, "banks add", "banks apply", "banks remove"])
def test_help_starts_with_examples_that_parse(command, capsys):
    title, *examples = help_of(command, capsys).partition("\n\n")[0].splitlines()
    assert title == "examples:" and 2 <= len(examples) <= 6
    for example in examples:
        program, *words = shlex.split(example.partition(" > ")[0])
        arguments = build_parser().parse_args(words)
        assert (program, arguments.command) == ("shotsift", command.split()[0])
        load_settings(vars(arguments) | {"config": None}, {})


def test_help_keeps_the_flags_of_a_cluster_apart(capsys):
    options = help_of("segmenter", capsys).partition("\noptions:")[2]
    everyday, cluster = map(str.split, options.split("settings for a cluster:"))
    assert {"--data", "--config", "--threads"} <= set(everyday) - set(cluster)
    assert {"--redis", "--kafka", "--partitions"} <= set(cluster) - set(everyday)


def test_parsing_loads_no_library_that_reads_the_limit_on_threads():
    modules = ", ".join(map(module_of, COMMANDS))
    program = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"torch", "sklearn", "faiss", "numba", "starlette"} & set(loaded)


def test_every_setting_is_a_flag_and_is_in_the_manual(capsys):
    helps = "".join(help_of(command, capsys) for command in COMMANDS)
    manual = (Path(__file__).parents[1] / "docs" / "commands.md").read_text()
    assert [n for n in FIELDS if flag(n) not in helps or flag(n) not in manual] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("thread = 2", "did you mean threads"),
        ("threads = -1", "threads must be a whole number from 0"),
        ("threads = [1]", "takes one value"),
        ("timeout = nan", "timeout must be a number"),
        ("fusion = 'max'", "one of weighted-product"),
        ("threads =", "line 1|end of document"),
    ],
)
def test_a_bad_setting_is_explained(tmp_path, text, cause):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(BadInputError, match=f"s.toml: .*({cause})"):
        load_settings({"config": str(tmp_path / "s.toml")}, {})


def test_an_advertised_address_must_be_one_that_can_be_reached():
    for good in ("query-1.svc", "10.0.0.5:50051", "fd00::5", "[fd00::5]", "[fd00::5]:65535"):
        assert load_settings({"advertise": good}, {}).advertise == good
    for bad in (":50051", "q:", "q:0", "q:65536", "q:grpc", "q:1:2", "0.0.0.0:1", "::", "http://q"):
        with pytest.raises(BadInputError, match="--advertise must be an address"):
            load_settings({"advertise": bad}, {})


def test_topics_as_people_save_them(tmp_path):
    path = tmp_path / "topics"
    path.write_bytes(b"\xef\xbb\xbf501 Find shots of a dog\r\n\r\n# note\r\n 502\tcat and dog \r\n")
    assert read_topics(path) == {"501": "a dog", "502": "cat and dog"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1 a\n1 b", "comes twice"),
        (b"1 a\ndog", "line 2"),
        (b"1 caf\xe9", "UTF-8"),
        (b"", "no topics"),
    ],
)
def test_bad_topics_are_explained(tmp_path, content, cause):
    (tmp_path / "topics").write_bytes(content)
    with pytest.raises(BadInputError, match=cause):
        read_topics(tmp_path / "topics")


@pytest.mark.parametrize("password", ["secret/x", "secret#x", "secret?x", "secret x", "[secret"])
def test_a_password_that_breaks_its_url_is_not_shown(password):
    with pytest.raises(BadInputError, match="percent-encoded") as raised:
        load_settings({}, {"SHOTSIFT_REDIS": f"redis://:{password}@127.0.0.1:6379"})
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("modules", "slow"),
    [
        (["cli.search", "cli.list", "cli.show", "cli.airtime", "cli.watch"], {"numpy", "grpc"}),
        (["cli.search", "app.querying"], {"grpc", "PIL", "prometheus_client", "rapidfuzz"}),
    ],
)
def test_a_command_starts_without_the_libraries_that_it_may_not_need(modules, slow):
    program = f"import sys, {', '.join(f'shotsift.{m}' for m in modules)}; print(*sys.modules)"
    assert not slow & set(subprocess.check_output([sys.executable, "-c", program]).decode().split())
