"""The pytest plugin of nostray. Its interface is an option and two markers, not these modules."""
