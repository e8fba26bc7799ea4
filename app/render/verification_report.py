"""A verification that can show itself."""

from phistar.app.render.text import paragraph, table_lines
from phistar.app.schema import verify


class Verification(verify.Verification):
    def __str__(self) -> str:
        """The reasons for failures are too long for the table, and follow it."""
        rows, reasons = [("what", "verdict", "detail")], []
        for check in self.checks:
            failed = check.verdict == "FAILED"
            rows.append((check.subject, check.verdict, "" if failed else check.detail))
            reasons += [paragraph(f"{check.subject}: {check.detail}")] * failed
        return "\n\n".join(["\n".join(table_lines(rows)), *reasons, paragraph(self.summary)])

    __repr__ = __str__
