"""Findings in, files for people out."""

from playtell.report.folder import write_evaluation, write_findings
from playtell.report.markup import asset

__all__ = ["asset", "write_evaluation", "write_findings"]
