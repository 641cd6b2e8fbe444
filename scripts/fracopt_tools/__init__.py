"""What the scripts share: fetching data, starting sweeps, statistics, figures and reports."""
