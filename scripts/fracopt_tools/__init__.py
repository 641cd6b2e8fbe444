"""What the scripts share: fetching data, starting sweeps, and the papers' claims."""
