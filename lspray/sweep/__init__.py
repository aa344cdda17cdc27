"""The sweep file, the plan, the Optuna loop and the ledger."""
