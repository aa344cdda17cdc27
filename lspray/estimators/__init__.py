"""The scikit-learn face of the models and learners."""
