package signature

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"
	"unique"
	"unsafe"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"weir/rules/signature/netset"
)

func init() {
	keywords["flowbits"] = (*parser).addFlowbits
	keywords["flowint"] = (*parser).addFlowint
	keywords["xbits"] = (*parser).addXbits
	keywords["hostbits"] = func(p *parser, value string) error {
		args := append(arguments(value), "src")
		if len(args) < 3 {
			return p.addXbits(value)
		}
		return p.addXbits(args[0] + "," + args[1] + ",track ip_" + args[2])
	}
}

// Memory holds a flow's flowbits and flowints. It goes by their names, and so outlasts a Set.
type Memory struct {
	cells  []cell
	effort *effort
}

type name = unique.Handle[string]

type cell struct {
	name  name
	value int64
}

// Len returns the number of bits and numbers that are set.
func (m *Memory) Len() int { return len(m.cells) }

// Held returns the bytes of memory in use.
func (m *Memory) Held() int { return cap(m.cells) * int(unsafe.Sizeof(cell{})) }

func (m *Memory) find(n name) int {
	return slices.IndexFunc(m.cells, func(c cell) bool { return c.name == n })
}

func (m *Memory) get(n name) (value int64, isSet bool) {
	if i := m.find(n); i >= 0 {
		return m.cells[i].value, true
	}
	return 0, false
}

func (m *Memory) set(n name, value int64) {
	if i := m.find(n); i >= 0 {
		m.cells[i].value = value
	} else {
		m.cells = append(m.cells, cell{n, value})
	}
}

// isSetAfter returns what a command makes of a bit.
func isSetAfter(command string, wasSet bool) bool {
	return command == "set" || command == "toggle" && !wasSet
}

func (p *parser) addFlowbits(value string) error {
	args := arguments(value)
	command := args[0]
	if command == "noalert" && len(args) == 1 {
		p.Silent = true
		return nil
	}
	if len(args) != 2 || args[1] == "" {
		return errors.New("needs a command and a name")
	}
	if strings.Contains(args[1], "&") {
		return errors.New("names cannot be joined with &; write one flowbits for each")
	}
	var names []name
	for text := range strings.SplitSeq(args[1], "|") {
		names = append(names, unique.Make("bit "+strings.TrimSpace(text)))
	}
	switch {
	case command == "isset" || command == "isnotset":
		wanted := command == "isset"
		if p.readsBits = true; wanted && len(names) == 1 {
			p.neededBit = names[0]
		}
		p.tests = slices.Insert(p.tests, 0, func(c *Context) bool {
			return slices.ContainsFunc(names, func(n name) bool { return c.Memory.find(n) >= 0 == wanted })
		})
	case (command == "set" || command == "unset" || command == "toggle") && len(names) == 1:
		p.addEffect(func(m *Memory) {
			if i := m.find(names[0]); isSetAfter(command, i >= 0) {
				m.set(names[0], 1)
			} else if i >= 0 {
				m.cells = slices.Delete(m.cells, i, i+1)
			}
		})
	default:
		return unknown(value)
	}
	return nil
}

func (p *parser) addEffect(effect func(*Memory)) {
	p.effects, p.writesBits = append(p.effects, effect), true
}

func (p *parser) addFlowint(value string) error {
	args := arguments(value)
	if len(args) < 2 {
		return errTooFew
	}
	target, operator := unique.Make("int "+args[0]), args[1]
	if len(args) == 2 && slices.Contains([]string{"isset", "notset", "isnotset"}, operator) {
		p.readsBits = true
		return p.addTest(anywhere, func(c *Context) bool { return c.Memory.find(target) >= 0 == (operator == "isset") })
	}
	if len(args) != 3 {
		return unknown(value)
	}
	constant, notNumber := number(args[2], 0, math.MaxUint32)
	other := unique.Make("int " + args[2])
	operand := func(m *Memory) int64 {
		if notNumber == nil {
			return constant
		}
		n, _ := m.get(other)
		return n
	}
	if calculate := calculations[operator]; operator == "=" || operator == "+" || operator == "-" {
		p.addEffect(func(m *Memory) {
			result := operand(m)
			if old, _ := m.get(target); calculate != nil {
				result = int64(uint32(calculate(uint64(old), uint64(result))))
			}
			m.set(target, result)
		})
		return nil
	}
	_, err := compareWith(operator, 0)
	p.readsBits = true
	return cmp.Or(err, p.addTest(anywhere, func(c *Context) bool {
		n, isSet := c.Memory.get(target)
		against, _ := compareWith(operator, operand(c.Memory))
		return isSet && against.holds(n)
	}))
}

// sharedSteps read and change what all flows share. They run last, and in packet order.
type sharedSteps struct {
	tests   []test
	effects []func(*Context)
	// filter is the detection_filter of a rule that blocks, which cannot wait for a Limiter.
	filter test
}

func (p *parser) sharedSteps() *sharedSteps {
	if p.shared == nil {
		p.shared = &sharedSteps{}
	}
	return p.shared
}

// maxTracked bounds each table that is keyed by addresses. The entry unused for longest gives way.
const maxTracked = 1 << 18

func newTable[K comparable, V any]() *simplelru.LRU[K, V] {
	table, _ := simplelru.NewLRU[K, V](maxTracked, nil) // the size is positive
	return table
}

// hosts are the addresses that something is tracked by. Unused ones are zero.
type hosts [2]netset.Value

type hostBit struct {
	name name
	hosts
}

var xbitsTracks = map[string]Track{"ip_src": BySource, "ip_dst": ByDestination, "ip_pair": ByBoth}

func (p *parser) addXbits(value string) (err error) {
	args := arguments(value)
	command := args[0]
	if command == "noalert" && len(args) == 1 {
		p.Silent = true
		return nil
	}
	var track Track
	seconds := int64(30)
	for _, arg := range args[min(2, len(args)):] {
		switch option, value := cutWord(arg); option {
		case "track":
			track = xbitsTracks[value]
		case "expire":
			seconds, err = number(value, 1, math.MaxInt32)
		default:
			err = unknown(option)
		}
		if err != nil {
			return err
		}
	}
	if track == 0 {
		return errors.New("needs a command, a name, and track with ip_src, ip_dst or ip_pair")
	}
	bit, expiries, steps := unique.Make(args[1]), p.hostBits, p.sharedSteps()
	lookUp := func(c *Context) (key hostBit, isSet bool) {
		key = hostBit{bit, track.hosts(c.Scope.Source, c.Scope.Destination)}
		expiry, known := expiries.Get(key)
		return key, known && c.Now <= expiry
	}
	switch command {
	case "isset", "isnotset":
		p.readsBits = true
		steps.tests = append(steps.tests, func(c *Context) bool {
			_, isSet := lookUp(c)
			return isSet == (command == "isset")
		})
	case "set", "unset", "toggle":
		p.writesBits = true
		steps.effects = append(steps.effects, func(c *Context) {
			if key, wasSet := lookUp(c); isSetAfter(command, wasSet) {
				expiries.Add(key, c.Now+seconds*int64(time.Second))
			} else {
				expiries.Remove(key)
			}
		})
	default:
		return unknown(command)
	}
	return nil
}
