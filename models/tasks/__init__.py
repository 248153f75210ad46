"""The two tasks: what each predicts, and how that is measured. No TensorFlow."""
