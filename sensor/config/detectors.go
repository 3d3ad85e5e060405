package config

import (
	"slices"
	"time"

	"weir/detectors/files"
	"weir/detectors/host"
)

// Detectors say which detectors run.
type Detectors struct {
	Deadline time.Duration `yaml:"deadline"`
	// Memory is what a built-in detector may take beyond its loaded models.
	Memory    Size        `yaml:"memory"`
	Payload   Model       `yaml:"payload"`
	CodeBERT  Transformer `yaml:"codebert"`
	Files     FileModels  `yaml:"files"`
	Behaviour Behaviour   `yaml:"behaviour"`
	Plugins   []Plugin    `yaml:"plugins"`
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

// FileModels is the built-in detector of files, which has several models.
type FileModels struct {
	Enabled bool `yaml:"enabled"`
	// Open names the formats whose members are judged.
	Open   []string `yaml:"open,flow"`
	Header Model    `yaml:"header"`
	Opcode Model    `yaml:"opcode"`
	Family Model    `yaml:"family"`
	PDF    Model    `yaml:"pdf"`
	// Ember is not embedded. Without a Bundle it uses the pulled model, if there is one.
	Ember Model `yaml:"ember"`
}

// Plugin is a detector of the user's own.
type Plugin struct {
	Command []string `yaml:"command,flow"`
	Env     []string `yaml:"env,omitempty"`
}

func defaultDetectors() Detectors {
	on := Model{Enabled: true}
	return Detectors{
		Memory:    2 << 30,
		Deadline:  host.DefaultDeadline,
		Payload:   on,
		Behaviour: defaultBehaviour(),
		CodeBERT:  Transformer{Model: on, Device: "cpu"},
		Files: FileModels{
			Enabled: true, Header: on, Opcode: on, Family: on, PDF: on, Ember: on,
			// bzip2 is left out: less than half a megabyte of it can take a second to decode.
			Open: []string{"zip", "gzip", "tar", "zstd", "xz", "pdf", "ar", "ole"},
		},
	}
}

// Unhurried opens every format, unless the user chose them. It is for work with no traffic to keep up with.
func (f *FileModels) Unhurried() {
	if slices.Equal(f.Open, defaultDetectors().Files.Open) {
		f.Open = files.Containers()
	}
}

// Paths returns the settings that name a file or a folder, but for the commands of plugins.
func (d *Detectors) Paths() []*string {
	f := &d.Files
	return []*string{
		&d.Payload.Bundle, &d.CodeBERT.Bundle, &d.CodeBERT.Runtime,
		&f.Header.Bundle, &f.Opcode.Bundle, &f.Family.Bundle, &f.PDF.Bundle, &f.Ember.Bundle,
	}
}

func (d *Detectors) validate(v *validator) {
	v.choose(&d.CodeBERT.Device, "detectors.codebert.device", "cpu", "cuda")
	v.require(d.Deadline > 0, "detectors.deadline", "must be more than 0")
	v.require(d.Memory >= 256<<20, "detectors.memory", "must be at least 256MiB")
	for i := range d.Files.Open {
		v.choose(&d.Files.Open[i], "detectors.files.open", files.Containers()...)
	}
	d.Behaviour.validate(v)
	for _, plugin := range d.Plugins {
		v.require(len(plugin.Command) > 0 && plugin.Command[0] != "", "detectors.plugins", "a plugin has no command")
	}
}
