package config

import (
	"time"

	"weir/detectors/host"
)

// Detectors say which detectors run.
type Detectors struct {
	Deadline time.Duration `yaml:"deadline"`
	Payload  Model         `yaml:"payload"`
	CodeBERT Transformer   `yaml:"codebert"`
	Plugins  []Plugin      `yaml:"plugins"`
}

// Model is a built-in detector. Without a Bundle it uses the embedded one.
type Model struct {
	Enabled bool   `yaml:"enabled"`
	Bundle  string `yaml:"bundle"`
}

// Transformer is a built-in detector that needs ONNX Runtime.
type Transformer struct {
	Model   `yaml:",inline"`
	Runtime string `yaml:"runtime"`
	Device  string `yaml:"device"`
}

// Plugin is a detector of the user's own.
type Plugin struct {
	Command []string `yaml:"command,flow"`
	Env     []string `yaml:"env,omitempty"`
}

func defaultDetectors() Detectors {
	return Detectors{
		Deadline: host.DefaultDeadline,
		Payload:  Model{Enabled: true},
		CodeBERT: Transformer{Model: Model{Enabled: true}, Device: "cpu"},
	}
}

func (d *Detectors) validate(v *validator) {
	v.choose(&d.CodeBERT.Device, "detectors.codebert.device", "cpu", "cuda")
	v.require(d.Deadline > 0, "detectors.deadline", "must be more than 0")
	for _, plugin := range d.Plugins {
		v.require(len(plugin.Command) > 0 && plugin.Command[0] != "", "detectors.plugins", "a plugin has no command")
	}
}
