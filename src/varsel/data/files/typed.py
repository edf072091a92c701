"""Files whose columns have types: Parquet, and Stata, SAS and SPSS with their value labels."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from varsel.data.cells import label
from varsel.data.column import Column
from varsel.data.frames import as_frame, sort_categories
from varsel.data.reading import Chunk, Reader, Request
from varsel.errors import InputError, require

MAX_COLUMNS = 500_000
STATISTICAL = (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt")
_NO_ANSWER = re.compile(
    r"refus|missing|unknown|(n.t|not) know|no answer|not (applic|asked|stated)|^(n/?a|dk)$",
    re.IGNORECASE,
)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"The file has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def read_parquet(path: Path, request: Request) -> Iterator[Chunk]:
    parquet = require("pyarrow.parquet", "files")
    reader, done = request.reader(), 0
    # By default Arrow holds a whole row group however small the batches are, and its nanoseconds
    # overflow in the year 2262.
    options = {"buffer_size": 1 << 16, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    with parquet.ParquetFile(path, **options) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
        check_width(len(schema))
        names = request.columns and [name for name in schema.names if name in request.columns]
        is_split = 0 < (size := request.rows(len(schema))) < rows
        parts = file.iter_batches(size, None, names, False) if is_split else [file.read(names)]
        for part in parts:
            frame = part.to_pandas(split_blocks=is_split, use_threads=not is_split)
            if not schema.pandas_metadata:  # only pandas stores the order that its user chose
                frame = sort_categories(frame)
            named = [name for name in frame.index.names if name is not None and name not in frame]
            frame = as_frame(frame.reset_index(named) if named else frame)
            if is_split:
                frame.index = pd.RangeIndex(done, done + len(frame))
            done += len(frame)
            yield replace(reader(frame), share=done / max(rows, 1))


def read_statistical(path: Path, request: Request) -> Iterator[Chunk]:
    readstat, suffix = require("pyreadstat", "files"), path.suffix.lower()
    # These files declare their encoding. The option overrides it, by the name that iconv knows.
    options = {}
    if request.reading.encoding and suffix != ".por":
        codec = codecs.lookup(request.reading.encoding).name.removesuffix("-sig")
        options["encoding"] = codec.replace("_", "-").replace("mac-roman", "macintosh").upper()
    name = {".zsav": "sav", ".xpt": "xport"}.get(suffix, suffix[1:])
    frame, meta = vars(readstat)[f"read_{name}"](str(path), **options)
    labels = meta.variable_value_labels
    catalogs = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    catalog = next(filter(Path.is_file, catalogs), None)
    if catalog and suffix in (".sas7bdat", ".xpt"):
        formats = readstat.read_sas7bcat(str(catalog), **options)[1].value_labels
        # A format is matched without its width: SEX for SEX8.
        formats = {form.rstrip(".0123456789"): named for form, named in formats.items()}
        types = meta.original_variable_types.items()
        labels = {name: formats.get((form or "").rstrip(".0123456789")) for name, form in types}
    labels = {name: named for name, named in labels.items() if named and name in frame}
    reader = request.reader()
    reader.columns = {name: Column(name, reader.habits, verbatim=True) for name in labels}
    # Stata's whole numbers come as objects if they have gaps.
    chunk = replace(reader(frame.infer_objects()), share=1.0)
    for name, named in labels.items():
        chunk.frame[name] = _labelled(chunk.frame[name], named, reader, chunk)
    yield chunk


def _labelled(cells: pd.Series, labels: dict[Any, str], reader: Reader, chunk: Chunk) -> pd.Series:
    """A factor in the order of its codes, unless few have labels, as the ends of a scale do."""
    cells = cells.mask(cells.isin([c for c in labels if labels[c] in reader.habits.missing]))
    codes = sorted(cells.dropna().unique())
    named = [code for code in codes if code in labels]
    no_answers = [code for code in named if _NO_ANSWER.search(labels[code])]
    is_factor = 2 * (len(named) - len(no_answers)) > len(codes) - len(no_answers)
    if (
        is_factor
        or pd.api.types.is_string_dtype(cells.dtype)
        or reader.is_categorical(str(cells.name))
    ):
        shown = {code: labels.get(code) or label(code) for code in codes}
        uses = Counter(shown.values())
        levels = [text if uses[text] == 1 else f"{text} ({label(c)})" for c, text in shown.items()]
        return cells.astype(pd.CategoricalDtype(codes)).cat.rename_categories(levels)
    if no_answers:
        code = no_answers[0]
        chunk.faults[str(cells.name)] = (
            f"Column {cells.name!r} has {label(code)}, labelled {labels[code]!r}, in row "
            f"{(cells == code).argmax() + 1}, among numbers. Name that label in `missing`, or the "
            "column in `categorical`."
        )
    elif named:
        chunk.notes.append(
            f"Column {cells.name!r} was read as numbers, since few of its values have labels."
        )
    return cells
