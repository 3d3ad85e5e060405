package config

import "path/filepath"

// defaultSuppressions is among weir's data rather than the logs, so that every command finds the same file.
func defaultSuppressions() string {
	return filepath.Join(dataFolder(), "suppressions.json")
}
