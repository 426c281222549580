import pytest

from tareas.text.sizes import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size", "shown"),
    [
        ("2GB", 2 * 1024**3, "2GB"),
        ("2g", 2 * 1024**3, "2GB"),
        (" 512 MB ", 512 * 1024**2, "512MB"),
        ("512Mi", 512 * 1024**2, "512MB"),
        ("1.5GiB", 1536 * 1024**2, "1.5GB"),
        ("1.1GB", 1181116006, "1.1GB"),
        ("0.125GB", 128 * 1024**2, "128MB"),
        ("1500MB", 1500 * 1024**2, "1500MB"),
        ("100kb", 102400, "100KB"),
        ("1025B", 1025, "1025B"),
    ],
)
def test_a_size_is_read_and_shown_without_loss(text, size, shown):
    assert parse_size(text) == size
    assert format_size(size) == shown
    assert parse_size(shown) == size


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2048", "no unit"),
        ("1,5GB", "comma"),
        ("1,500MB", "comma"),
        ("1.500GB", "thousands or decimals"),
        ("0GB", "less than one byte"),
        *(
            (text, "not a number and a unit")
            for text in ["", "GB", "-1GB", "2Gbit", "1e3MB", "1 500MB", "٢GB"]
        ),
    ],
)
def test_doubtful_text_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_size(text)
