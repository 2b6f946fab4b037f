"""Findings in, files for people out."""

from playtell.report.folder import write_evaluation, write_findings

__all__ = ["write_evaluation", "write_findings"]
