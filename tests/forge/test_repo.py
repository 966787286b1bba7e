import pytest

from gitdag.forge.repo import ForgeRepo, parse_url


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://me:secret@host.example/team/shop.git", ForgeRepo("host.example", "team/shop")),
        ("https://host.example:8443/team/shop/", ForgeRepo("host.example:8443", "team/shop")),
        ("ssh://git@host.example:2222/a/b/shop.git", ForgeRepo("host.example", "a/b/shop")),
        ("git@host.example:me/shop.git", ForgeRepo("host.example", "me/shop")),
        ("/srv/git/shop.git", None),
        ("file:///srv/git/shop.git", None),
    ],
)
def test_a_remote_url_names_a_repository_on_a_forge(url, expected):
    assert parse_url(url) == expected
