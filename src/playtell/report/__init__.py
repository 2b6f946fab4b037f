"""Findings in, files for people out."""

from playtell.report.folder import check_evaluation_folder, check_scan_folder, write_evaluation, write_findings
from playtell.report.markup import asset

__all__ = ["asset", "check_evaluation_folder", "check_scan_folder", "write_evaluation", "write_findings"]
