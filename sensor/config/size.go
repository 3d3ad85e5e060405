package config

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// Size is a number of bytes, written as "512MiB" or "2 GB". It serves as a flag too.
type Size int64

// Set parses a size.
func (s *Size) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64/2 {
		return fmt.Errorf("%q is not a size such as 512MiB", text)
	}
	*s = Size(size)
	return nil
}

// String is exact, so that a printed configuration reads back the same.
func (s Size) String() string {
	if s != 0 && s%(1<<20) == 0 {
		return fmt.Sprintf("%dMiB", s>>20)
	}
	return fmt.Sprint(int64(s))
}

// Type names the flag's value in help.
func (Size) Type() string { return "size" }

// MarshalYAML writes the size.
func (s Size) MarshalYAML() (any, error) { return s.String(), nil }

// UnmarshalYAML reads the size.
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	if err := s.Set(node.Value); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}
