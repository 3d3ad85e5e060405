package config

import (
	"os"
	"path/filepath"

	"weir/sensor/service"
)

// dataFolder holds what every command must find, whatever its log folder.
func dataFolder() string {
	if service.Installed().Managed() {
		return service.DataFolder
	}
	if data := os.Getenv("XDG_DATA_HOME"); data != "" {
		return filepath.Join(data, "weir")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "share", "weir")
	}
	return service.DataFolder
}

// PulledEmber returns the folder where `weir models pull ember2024` puts its model.
func PulledEmber() string { return filepath.Join(dataFolder(), "models", "ember2024") }
