package config

import (
	"slices"
	"strings"
)

// Rules say which signatures run.
type Rules struct {
	// Files holds rule files, and folders whose *.rules files are read.
	Files []string `yaml:"files"`
	// Classification and Thresholds are a classification.config and a threshold.config.
	// If empty, a file of that name beside the rules is read.
	Classification string `yaml:"classification"`
	Thresholds     string `yaml:"thresholds"`
	// Variables are laid over the default address and port variables.
	Variables map[string]string `yaml:"variables"`
	// InspectEncrypted makes rules read the raw payload of TLS and SSH after the handshake too.
	InspectEncrypted bool `yaml:"inspect-encrypted"`
	// Confined is the folder of the rules that came from the fleet.
	Confined string `yaml:"-"`
}

// Paths returns the settings that name files.
func (r *Rules) Paths() []*string {
	paths := []*string{&r.Classification, &r.Thresholds}
	for i := range r.Files {
		paths = append(paths, &r.Files[i])
	}
	return paths
}

func (r *Rules) validate(v *validator) {
	v.require(!slices.Contains(r.Files, ""), "rules.files", "a name is empty")
	for name := range r.Variables {
		v.require(!strings.EqualFold(strings.TrimPrefix(name, "$"), "HOME_NET"), "rules.variables", "set HOME_NET with the top-level setting home-net")
	}
}
