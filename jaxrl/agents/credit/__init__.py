"""Ways to pass a reward back to earlier steps. Prediction and control share each of them."""
