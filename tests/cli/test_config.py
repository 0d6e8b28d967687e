import pytest

from liftstream.config import load_config
from liftstream.errors import InputError
from liftstream.times import DAY, MINUTE
from tests.support.app import liftstream

CONFIG = """\
name = "shop"

[kafka]
"bootstrap.servers" = "127.0.0.1:1"

[assignments]
topic = "assignments"

[outcomes]
topic = "outcomes"

[metrics.spend]
event = "purchase"
aggregate = "sum"
window = "24h"

[experiments.coupon]
control = "none"
split = { none = 0.2, ten_off = 0.8 }
"""


def saved(folder, text, encoding="utf-8"):
    (folder / "shop.toml").write_text(text, encoding)
    return folder / "shop.toml"


def test_a_file_with_a_byte_order_mark_and_windows_line_ends_gets_the_defaults(tmp_path):
    config = load_config(saved(tmp_path, CONFIG.replace("\n", "\r\n"), "utf-8-sig"))
    assert (config.windows, config.join.lateness, config.join.keep) == ([DAY], 10 * MINUTE, 2 * DAY)


@pytest.mark.parametrize(
    ("old", "new", "key", "fix"),
    [
        ("window =", "windw =", "metrics.spend.windw", "Did you mean 'window'?"),
        ('window = "24h"', "", "metrics.spend.window", 'window = "24h"'),
        ('"24h"', '"24 hours"', "metrics.spend.window", '"24h"'),
        ('"24h"', "24", "metrics.spend.window", '"24h"'),
        ('"24h"', '"0s"', "metrics.spend.window", "longer than zero"),
        ('"sum"', '"summ"', "metrics.spend.aggregate", "Did you mean 'sum'?"),
        ("[outcomes]", "[outcome]", "outcome", "Did you mean 'outcomes'?"),
        ("[metrics.spend]", "[metrics]", "metrics.event", "table"),
        ('"shop"', '"my shop"', "name", "letters, digits"),
        ('"bootstrap.servers"', "bootstrap.servers", "kafka.bootstrap", "needs quotes"),
        ("0.8", "0.7", "experiments.coupon.split", "add up to 1"),
        ('"none"', '"non"', "experiments.coupon.control", "Did you mean 'none'?"),
        ('control = "none"', 'state_dir = "x"', "experiments.coupon.state_dir", "at the top"),
        ('"sum"', "sum", "line 14", "quotes"),
    ],
)
def test_a_mistake_names_its_key_and_the_likely_fix(tmp_path, old, new, key, fix):
    with pytest.raises(InputError) as caught:
        load_config(saved(tmp_path, CONFIG.replace(old, new)))
    assert key in str(caught.value)
    assert fix in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[kafka]", 'estimators = ["forrest"]\n[kafka]', ["estimators", "Did you mean 'forest'?"]),
        ("[kafka]", "[parameters.forest]\nn_tree = 5\n[kafka]", ["n_tree", "'n_trees'"]),
        (
            "[kafka]",
            "[parameters.forrest]\nn_trees = 5\n[kafka]",
            ["parameters.forrest", "'forest'"],
        ),
        ("127.0.0.1:1", "${NO_SUCH_VARIABLE}", ["bootstrap.servers", "NO_SUCH_VARIABLE"]),
        ("[kafka]", '[kafka]\n"group.id" = "mine"', ["group.id", "Remove"]),
        ("[kafka]", '[kafka]\n"sasl.user" = "me"', ["kafka", "sasl.user"]),
    ],
)
def test_the_worker_refuses_a_mistake_before_it_needs_kafka(tmp_path, old, new, words):
    result = liftstream("run", saved(tmp_path, CONFIG.replace(old, new)), cwd=tmp_path)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert all(word in result.stderr for word in words), result.stderr
