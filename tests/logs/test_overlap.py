import polars as pl
import pytest

from playtell.logs import Reading, read_logs

# Six messages a minute, the last two of them a real repeat.
STEP = pl.int_range(120)
CHAT = pl.select(
    account=pl.format("a{}", (STEP % 6).clip(0, 4)),
    text=pl.format("line {}", STEP // 6 * 6 + (STEP % 6).clip(0, 4)),
    time=1710367200.0 + STEP // 6 * 60,
)


def joined(*frames):
    source = read_logs(frames, Reading()).tables["chat"]
    rows = source.frame.collect()
    assert len(rows) == source.height
    return rows.sort(pl.all())


@pytest.mark.parametrize("rows", [CHAT, CHAT.drop("time"), CHAT.reverse()], ids=["timed", "untimed", "newest first"])
@pytest.mark.parametrize(
    "spans",
    [
        [(0, 120), (0, 120)],
        [(0, 71), (35, 120)],
        [(35, 120), (0, 71)],
        [(20, 50), (0, 120)],
        [(0, 40), (0, 80), (0, 120)],
        [(0, 5), (5, 11), (11, 120)],
    ],
    ids=str,
)
def test_overlapping_exports_count_once_and_real_repeats_stay(rows, spans):
    assert joined(*(rows[start:end] for start, end in spans)).equals(rows.sort(pl.all()))


def test_exports_in_different_orders():
    assert joined(CHAT[:100].sort("account"), CHAT[11:].reverse()).equals(CHAT.sort(pl.all()))


def test_a_spammer_cut_in_two_keeps_every_message():
    spam = pl.concat([CHAT[:1]] * 8)
    assert len(joined(spam[:4], spam[4:])) == 8


def test_event_ids_decide_where_there_are_some():
    rows = CHAT.with_row_index("event_id")
    assert len(joined(pl.concat([rows, rows[50:53]]))) == 120
    assert len(joined(rows, rows.with_columns(pl.col("event_id") + 1000))) == 240
    assert len(joined(rows, rows.with_columns(pl.col("time") + 86400))) == 240


def test_the_same_file_under_any_name(folder):
    path = folder.put("chat.csv", CHAT.write_csv())
    assert read_logs([path, folder.path, str(folder.path / "*.csv")], Reading()).tables["chat"].height == 120
    CHAT.write_parquet(folder.path / "copy.parquet")
    assert len(folder.rows()) == 120
    assert folder.read().notes == ["Rows of chat that were exported twice count once: 120."]


@pytest.mark.parametrize("hours", [1, -5.5, 9])
def test_a_second_export_in_another_zone_is_noticed(folder, hours):
    def write(name, rows, shift):
        stamp = pl.from_epoch((pl.col("time") + shift * 3600).cast(pl.Int64)).dt.to_string("%F %T")
        folder.put(name, rows.with_columns(stamp).write_csv())

    write("chat-1.csv", CHAT[:100], 0)
    write("chat-2.csv", CHAT[12:], hours)
    assert "holds the same events as" in (why := folder.refusal())
    assert f" {abs(hours):g} h " in why
    write("chat-3.csv", CHAT[30:110], hours + 2)
    assert folder.rows(lenient=True).sort(pl.all()).equals(CHAT.sort(pl.all()))
    assert "is put on that file's clock" in folder.read(lenient=True).notes[0]
    (folder.path / "chat-3.csv").unlink()
    if hours == 9:
        folder.put("playtell.toml", 'files."chat-2.csv".time_zone = "Asia/Tokyo"')
        assert len(folder.rows()) == 120


def test_a_program_that_repeats_itself_every_hour_is_no_second_export():
    people = CHAT.filter(pl.col("account") != "a0").with_columns(pl.col("text") + " again")
    later = pl.concat([CHAT.filter(account="a0"), people]).with_columns(pl.col("time") + 3600)
    assert len(joined(CHAT, later)) == 240
