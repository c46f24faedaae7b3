"""What every layer needs: errors, arrays, workers and the resampling engine."""
