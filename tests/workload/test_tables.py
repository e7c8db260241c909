import pytest

from replaykit.errors import InputError
from replaykit.workload.tables import read_accounts, read_seed
from tests.support.workload_samples import edited

NAMES = ["username", "password", "token"]


@pytest.mark.parametrize(
    "content",
    [
        b'username,password\nada,"a,;b"\nbo,007\n',
        b'\xef\xbb\xbfUser Name;PASSWORD\r\nada;"a,;b"\r\n;\r\nbo;007',
        b'Test accounts;;\n\n;Password;Note;Username\n;"a,;b";x;ada\n;="007";;bo\n',
        b'sep=,\nusername, password\nada, "a,;b"\n# old\nusername,password\nbo , 007,\n',
        "username\tpassword\nada\ta,;b\nbo\t007\n".encode("utf-16"),
    ],
)
def test_accounts_as_people_save_them(tmp_path, content):
    (path := tmp_path / "accounts.csv").write_bytes(content)
    assert read_accounts(path, NAMES) == [
        {"username": "ada", "password": "a,;b"},
        {"username": "bo", "password": "007"},
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ada,swordfish\n", "no column username"),
        ("username,password\n", "no rows"),
        ("username,password\nada,swordfish,x\n", "3 cells"),
        ("username,password\n,swordfish\n", 'no "username"'),
        ("username,Username\na,swordfish\n", "two columns"),
        ('username,password\nada,"swordfish\nbo,b\n', "every quote is closed"),
    ],
)
def test_bad_accounts(tmp_path, content, message):
    (path := tmp_path / "accounts.csv").write_text(content)
    with pytest.raises(InputError, match=message) as caught:
        read_accounts(path, NAMES)
    assert "swordfish" not in str(caught.value)


def test_seeds_are_typed_and_datasets_replace_them(tmp_path):
    workload = edited(tmp_path, ("\ngen:", "\ndatasets:\n  big: {book: big.csv}\ngen:"))
    assert read_seed(workload, "book")[0] == {"isbn": "0000000001", "shelf": 4}
    (tmp_path / "big.csv").write_text("shelf,isbn\n1,a\n1.2E+5,b\n")
    with pytest.raises(InputError, match=r"not of type int here\n.*big.csv:3"):
        read_seed(workload, "book", "big")


def test_a_link_cannot_leave_the_folder(tmp_path):
    workload = edited(tmp_path / "inside", ("workload-v1.books.csv", "link/books.csv"))
    (tmp_path / "books.csv").write_text("isbn,shelf\na,1\n")
    (tmp_path / "inside/link").symlink_to(tmp_path)
    with pytest.raises(InputError, match="outside the workload's folder"):
        read_seed(workload, "book")
