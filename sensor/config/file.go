package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileSize = 1 << 20

// Load reads a configuration file over the defaults. Relative paths in it start at its folder.
func Load(path string) (*Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	c, err := parse(text, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func parse(text []byte, folder string) (*Config, error) {
	if len(text) > maxFileSize {
		return nil, errors.New("a configuration may be at most 1 MiB")
	}
	c := Default()
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(c); err != nil && !errors.Is(err, io.EOF) {
		return nil, inUsersWords(err)
	}
	var document, extra yaml.Node
	if decoder.Decode(&extra) == nil && extra.Content[0].Tag != "!!null" {
		return nil, fmt.Errorf("line %d: a second document begins; remove the --- above it", extra.Content[0].Line)
	}
	_ = yaml.Unmarshal(text, &document) // it parsed above
	if fault, bad := errors.AsType[*settingError](c.Validate()); bad {
		return nil, fmt.Errorf("line %d: %w", lineOf(&document, fault.key), fault)
	}
	c.anchorPaths(folder, lineOf(&document, "log-dir") > 0)
	return c, nil
}

// inUsersWords takes the names of Go types out of the YAML library's messages.
func inUsersWords(err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if typeError, ok := errors.AsType[*yaml.TypeError](err); ok {
		message = strings.Join(typeError.Errors, "; ")
	}
	for _, rule := range [][2]string{
		{`field (.+?) not found in type [\w.]+`, `unknown key "$1"`},
		{`cannot unmarshal !!\w+ ?(.*?) into time\.Duration`, `expected a duration such as 30s, found $1`},
		{`cannot unmarshal !!\w+ ?(.*?) into \[\][\w.]+`, `expected a list such as [a, b], found $1`},
		{`cannot unmarshal !!\w+ ?(.*?) into bool`, `expected true or false, found $1`},
		{`cannot unmarshal !!\w+ ?(.*?) into int`, `expected a whole number without quotes, found $1`},
		{`cannot unmarshal !!\w+ ?(.*?) into string`, `expected one value, found $1`},
		{`cannot unmarshal !!\w+ ?(.*?) into [\w.]+`, `expected keys with values, found $1`},
		{`found character that cannot start any token`, "a tab, @ or backtick stands where YAML allows none; indent with spaces"},
		{`, found (;|$)`, `$1`},
	} {
		message = regexp.MustCompile(rule[0]).ReplaceAllString(message, rule[1])
	}
	return errors.New(message)
}

// lineOf returns the line of a dotted key, or 0.
func lineOf(document *yaml.Node, key string) (line int) {
	if len(document.Content) == 0 {
		return 0
	}
	node := document.Content[0]
	for name := range strings.SplitSeq(key, ".") {
		entries := node.Content
		for i := 0; i+1 < len(entries); i += 2 {
			if entries[i].Value == name {
				line, node = entries[i].Line, entries[i+1]
			}
		}
	}
	return line
}

// Inputs returns the settings that name a file or folder to read. Some may be empty.
func (c *Config) Inputs() []*string {
	paths := slices.Concat([]*string{&c.Suppressions, &c.Hashes.Database}, c.Detectors.Paths(), c.Rules.Paths(), c.Fleet.Paths())
	for _, list := range [][]string{c.Hashes.Block, c.Hashes.Allow, c.KeyLogs} {
		for i := range list {
			paths = append(paths, &list[i])
		}
	}
	for _, plugin := range c.Detectors.Plugins {
		// A bare name is looked up in PATH.
		if strings.ContainsRune(plugin.Command[0], filepath.Separator) {
			paths = append(paths, &plugin.Command[0])
		}
	}
	return paths
}

func (c *Config) anchorPaths(folder string, logDirGiven bool) {
	paths := append(c.Inputs(), &c.Live.PIDFile, &c.Detectors.Behaviour.State, &c.Output.Socket)
	if logDirGiven {
		paths = append(paths, &c.LogDir)
	}
	folder, _ = filepath.Abs(folder)
	home, _ := os.UserHomeDir()
	for _, path := range paths {
		if rest, underHome := strings.CutPrefix(*path, "~/"); underHome {
			*path = filepath.Join(home, rest)
		} else if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(folder, *path)
		}
	}
}

// Print writes the configuration as YAML that Load reads back.
func (c *Config) Print(out io.Writer) error {
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(c), encoder.Close())
}
