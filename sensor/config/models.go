package config

import "path/filepath"

// PulledEmber returns the folder, among weir's data, where `weir models pull ember2024` puts its model.
func PulledEmber() string {
	return filepath.Join(filepath.Dir(defaultDatabase()), "models", "ember2024")
}
