from liftstream.testing import check_plugin


def test_it_keeps_the_contract():
    check_plugin("segments", {"feature": "channel"})
