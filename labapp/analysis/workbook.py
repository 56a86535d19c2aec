"""results.xlsx."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

_MAX_ROWS = 1_048_575


def write_workbook(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Each cell is written as its type, so that no name becomes a formula, a link or a number."""
    try:
        with Workbook(path, {"constant_memory": True}) as book:
            bold = book.add_format({"bold": True})
            for name, table in sheets.items():
                if len(table) > _MAX_ROWS:
                    table = pd.DataFrame({name: [f"There are too many rows for a sheet. See {name}.csv."]})
                sheet = book.add_worksheet(name)
                sheet.freeze_panes(1, 0)
                writers = {str: sheet.write_string, bool: sheet.write_boolean}
                for column, heading in enumerate(table):
                    longest = max((len(cell) for cell in table[heading][:100] if isinstance(cell, str)), default=0)
                    sheet.set_column(column, column, min(max(len(heading), longest, 7) + 2, 120))
                    sheet.write_string(0, column, heading, bold)
                cells = table.astype(object).where(table.notna() & (table != ""), None)
                for row, values in enumerate(cells.itertuples(index=False, name=None), 1):
                    for column, value in enumerate(values):
                        if value is not None:
                            writers.get(type(value), sheet.write_number)(row, column, value)
    except FileCreateError as error:
        raise error.args[0] from error
