"""The channel's averages by quadrature, for the fast evaluator."""
