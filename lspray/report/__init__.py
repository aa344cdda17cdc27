"""What a finished sweep shows: a page, tables, and summaries for the terminal and for MLflow."""

from lspray.report.notebook import shown
from lspray.report.page import write_report
from lspray.report.startup import prepare_report
from lspray.report.summary import markdown_summary, print_summary

__all__ = ["markdown_summary", "prepare_report", "print_summary", "shown", "write_report"]
