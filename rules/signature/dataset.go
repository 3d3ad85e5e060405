package signature

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

func init() { keywords["dataset"] = (*parser).addDataset }

// members is a set of values, which never changes once it is read.
type members map[string]struct{}

func (m *members) has(value []byte) bool {
	_, listed := (*m)[string(value)]
	return listed
}

// list returns the values in a file, whose path starts at the rule's folder.
func (p *parser) list(path, kind string, decode func(line string) ([]byte, error)) (*members, error) {
	if path == "" {
		return nil, errors.New("needs the name of a file")
	}
	if p.confined != "" && strings.HasPrefix(p.folder+"/", p.confined+"/") && !filepath.IsLocal(path) {
		return nil, errors.New("a published rule may name only files in its own folder")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.folder, path)
	}
	return memoised(&p.files, [2]string{path, kind}, func() (*members, error) {
		values := members{}
		return &values, eachLine(path, func(text string) error {
			value, err := decode(text)
			values[string(value)] = struct{}{}
			return err
		})
	})
}

var datasetTypes = map[string]func(line string) ([]byte, error){
	"md5":    func(line string) ([]byte, error) { return digest(line, 16) },
	"sha256": func(line string) ([]byte, error) { return digest(line, 32) },
	"ipv4":   addressBytes,
	"ip":     addressBytes,
	"string": func(line string) ([]byte, error) {
		value, err := base64.StdEncoding.DecodeString(line)
		if err != nil {
			err = fmt.Errorf("%.80q is not in base64, as the strings of a dataset must be", line)
		}
		return value, err
	},
}

func addressBytes(line string) ([]byte, error) {
	address, err := netip.ParseAddr(line)
	if err != nil {
		return nil, fmt.Errorf("%.80q is not an address", line)
	}
	return address.Unmap().AsSlice(), nil
}

// dataset is shared by the rules that name it.
type dataset struct {
	// files holds the members of each file that a rule loads into it.
	files []*members
	// added is nil unless some rule adds to the set. It is touched only in packet order.
	added *addedValues
}

// lookup is the keyword dataset.
type lookup struct {
	name, command string
	// defines is set if the keyword gives a type, and loaded if it names a file.
	defines bool
	loaded  *members
	*dataset
}

func (p *parser) addDataset(value string) (err error) {
	args := arguments(value)
	if len(args) < 2 {
		return errTooFew
	}
	if p.sticky.buffer == Raw {
		return errors.New("must follow the name of a buffer")
	}
	c, options := &lookup{command: args[0], name: args[1]}, map[string]string{}
	if c.command != "set" && c.command != "isset" && c.command != "isnotset" {
		return unknown(c.command)
	}
	for _, arg := range args[2:] {
		switch name, value := cutWord(arg); name {
		case "type", "load", "memcap", "hashsize":
			options[name] = value
		case "save", "state":
			return fmt.Errorf("%s is not supported, since a dataset is never written; use load", name)
		default:
			return unknown(name)
		}
	}
	decode := datasetTypes[strings.ToLower(options["type"])]
	if c.defines = len(options) > 0; c.defines && decode == nil {
		return errors.New("needs type with string, md5, sha256, ipv4 or ip")
	}
	if path, given := options["load"]; given {
		c.loaded, err = p.list(unquoted(path), options["type"], decode)
	}
	if c.command == "set" {
		p.sharedSteps()
		p.writesBits = true
	}
	p.lookups = append(p.lookups, c)
	p.add(c)
	return err
}

// joinDatasets gives lookups of one name one dataset.
func joinDatasets(lookups []*lookup) {
	sets := map[string]*dataset{}
	for _, c := range lookups {
		if sets[c.name] == nil && c.defines {
			sets[c.name] = &dataset{}
		}
	}
	for _, c := range lookups {
		if c.dataset = sets[c.name]; c.dataset != nil {
			c.contribute()
		}
	}
}

func (c *lookup) contribute() {
	if c.loaded != nil {
		c.files = appendNew(c.files, c.loaded)
	}
	if c.command == "set" && c.added == nil {
		c.added = newTable[valueHash, struct{}]()
	}
}

func (c *lookup) traits() traits { return traits{looksAhead: true} }

func (c *lookup) run(e *Engine, s *span, at int, rest []check) outcome {
	listed := slices.ContainsFunc(c.files, func(m *members) bool { return m.has(s.bytes) })
	if s.open || s.offset > 0 {
		return hopeless
	}
	if listed || c.added == nil {
		return e.runIf(listed == (c.command == "isset"), s, at, rest)
	}
	result := e.run(s, at, rest)
	if result == matched {
		e.deferred = append(e.deferred, deferredLookup{c, sha256.Sum256(s.bytes)})
	}
	return result
}

// valueHash stands for a value that traffic has added, so that each takes the same room.
type (
	valueHash   = [sha256.Size]byte
	addedValues = simplelru.LRU[valueHash, struct{}]
)

// deferredLookup waits until all else in its rule has matched.
type deferredLookup struct {
	*lookup
	value valueHash
}

func (d *deferredLookup) holds() bool {
	_, known := d.added.Get(d.value)
	if d.command == "set" {
		d.added.Add(d.value, struct{}{})
	}
	return known == (d.command == "isset")
}
