"""The files beside a batch's results: its ledger, its CSV and its contact sheet."""
