// Package signature reads rules in Suricata's language and matches them on plain buffers.
package signature

// Action is what a rule does when it matches.
type Action uint8

// The actions of rules.
const (
	Alert Action = iota
	Pass
	Drop
	Reject
)

// Rule is one signature.
type Rule struct {
	Action Action
}
