package embedded

// checkPrivate accepts any folder: Windows gives each user a cache and a temporary folder of their own.
func checkPrivate(string) error { return nil }
