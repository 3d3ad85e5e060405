// Package event holds, as plain types, what the protocols other than HTTP have to tell.
package event

// Event is a message or an exchange of some protocol. It owns its bytes, and does not
// change once it is handed over.
type Event interface {
	// Type names the kind of event, such as "dns". Users choose by it what is logged.
	Type() string
	// TxID counts a flow's exchanges from 0.
	TxID() uint64
}
