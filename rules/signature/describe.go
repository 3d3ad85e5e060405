package signature

import (
	"errors"
	"fmt"
	"math"
	"strings"
)

const (
	defaultPriority = 3
	// The SIDs from firstOwnSID to lastOwnSID are those of models and hash lists.
	firstOwnSID, lastOwnSID = 1990000, 1990999
)

var unescape = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\;`, ";", `\:`, ":")

func init() {
	keywords["msg"] = func(p *parser, value string) (err error) {
		if p.Message, err = quoted(value); strings.Contains(value, `\`) {
			p.Message = unescape.Replace(p.Message)
		}
		return err
	}
	keywords["sid"] = func(p *parser, value string) error {
		if p.SID != 0 {
			return errors.New("is given twice; are two rules on one line?")
		}
		if err := setNumber(&p.SID, value, 1); err != nil || p.SID < firstOwnSID || p.SID > lastOwnSID {
			return err
		}
		return fmt.Errorf("%d to %d are kept for models and hash lists", firstOwnSID, lastOwnSID)
	}
	keywords["gid"] = func(p *parser, value string) error { return setNumber(&p.GID, value, 1) }
	keywords["rev"] = func(p *parser, value string) error { return setNumber(&p.Rev, value, 0) }
	keywords["priority"] = func(p *parser, value string) error { return setNumber(&p.Priority, value, 1) }
	keywords["classtype"] = func(p *parser, value string) error {
		class, known := p.classes[strings.ToLower(value)]
		if !known {
			class.description = value
		}
		p.Category, p.classPriority = class.description, class.priority
		return nil
	}
	keywords["target"] = func(p *parser, value string) error {
		if p.Target = value; value != "src_ip" && value != "dest_ip" {
			return unknown(value)
		}
		return nil
	}
	keywords["noalert"] = bare(func(p *parser) error { p.Silent = true; return nil })
	// Details reads the first two when they are needed. The last is a hint for Suricata's own prefilter.
	for _, name := range []string{"metadata", "reference", "prefilter"} {
		keywords[name] = func(*parser, string) error { return nil }
	}
}

func setNumber(target *uint32, text string, lowest int64) error {
	n, err := number(unquoted(text), lowest, math.MaxUint32)
	*target = uint32(n)
	return err
}

type class struct {
	description string
	priority    uint32
}

// readClasses returns the usual classes, with those of a classification.config laid over them.
func readClasses(path string) (map[string]class, error) {
	classes := map[string]class{}
	for i, names := range usualClasses {
		for name := range strings.FieldsSeq(names) {
			classes[name] = class{name, uint32(i + 1)}
		}
	}
	return classes, eachLine(path, func(text string) error {
		directive, value, _ := strings.Cut(text, ":")
		name, rest, _ := strings.Cut(value, ",")
		comma := strings.LastIndexByte(rest, ',')
		if !strings.EqualFold(strings.Join(strings.Fields(directive), " "), "config classification") || comma < 0 {
			return errors.New("a line reads like: config classification: name,Description,2")
		}
		c := class{description: strings.TrimSpace(rest[:comma])}
		err := setNumber(&c.priority, rest[comma+1:], 1)
		classes[strings.ToLower(strings.TrimSpace(name))] = c
		return err
	})
}

// usualClasses holds the names of the classes of each priority, from 1 on.
var usualClasses = [...]string{
	`attempted-admin attempted-user command-and-control credential-theft domain-c2 exploit-kit inappropriate-content
	policy-violation shellcode-detect successful-admin successful-user targeted-activity trojan-activity unsuccessful-user
	web-application-attack`,
	`attempted-dos attempted-recon bad-unknown coin-mining default-login-attempt denial-of-service external-ip-check
	misc-attack non-standard-protocol pup-activity rpc-portmap-decode social-engineering successful-dos
	successful-recon-largescale successful-recon-limited suspicious-filename-detect suspicious-login system-call-detect
	unusual-client-port-connection web-application-activity`,
	`icmp-event misc-activity network-scan not-suspicious protocol-command-decode string-detect unknown`,
	`tcp-connection`,
}
