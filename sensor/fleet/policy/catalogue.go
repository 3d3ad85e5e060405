package policy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"weir/sensor/fleet/link"
)

// objectName differs between items with the same content, so that removing one's archive harms no other.
func (i Item) objectName() string { return i.key() + "." + i.SHA256 }

// Publish stores the draft, and then makes it take the place of any item of its kind and name.
func (d *Draft) Publish(session *link.Session) (replaced bool, _ error) {
	old, err := lookUp(session, d.key())
	if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
		return false, err
	}
	// The same content again would be taken from under the sensors that are reading it.
	if _, missing := session.PolicyFiles.GetInfo(session, d.objectName()); missing != nil {
		meta := jetstream.ObjectMeta{Name: d.objectName(), Opts: &jetstream.ObjectMetaOptions{ChunkSize: session.ChunkSize()}}
		if _, err := session.PolicyFiles.Put(session, meta, d.reader()); err != nil {
			return false, fmt.Errorf("storing %s: %w", d.Item, err)
		}
	}
	entry, err := json.Marshal(d.Item)
	if err == nil {
		_, err = session.Policy.Put(session, d.key(), entry)
	}
	if err == nil && old.SHA256 != d.SHA256 {
		err = removeArchive(session, old)
	}
	return old.SHA256 != "", err
}

// Withdraw takes an item away from the fleet.
func Withdraw(session *link.Session, kind Kind, name string) error {
	item := Item{Kind: kind, Name: strings.ToLower(name)}
	old, err := lookUp(session, item.key())
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return fmt.Errorf("%s is not published; weir fleet list shows what is", item)
	} else if err != nil {
		return err
	}
	if err := session.Policy.Delete(session, item.key()); err != nil {
		return err
	}
	return removeArchive(session, old)
}

// lookUp gives the zero Item for an entry that cannot be read, which can still be replaced or withdrawn.
func lookUp(session *link.Session, key string) (Item, error) {
	entry, err := session.Policy.Get(session, key)
	if err != nil {
		return Item{}, err
	}
	item, _ := parseItem(key, entry.Value())
	return item, nil
}

func removeArchive(session *link.Session, item Item) error {
	if item.SHA256 == "" {
		return nil
	}
	if err := session.PolicyFiles.Delete(session, item.objectName()); !errors.Is(err, jetstream.ErrObjectNotFound) {
		return err
	}
	return nil
}

// List returns what is published, by kind and name. warn is told of entries that cannot be read.
func List(session *link.Session, warn func(line string)) (items []Item, err error) {
	ctx, cancel := context.WithTimeout(session, link.RequestTimeout)
	defer cancel()
	watcher, err := session.Policy.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, err
	}
	defer func() { _ = watcher.Stop() }()
	for entry := range watcher.Updates() {
		if entry == nil {
			slices.SortFunc(items, func(a, b Item) int { return strings.Compare(a.key(), b.key()) })
			return items, nil
		}
		if item, err := parseItem(entry.Key(), entry.Value()); err == nil {
			items = append(items, item)
		} else {
			warn(err.Error())
		}
	}
	return nil, errors.New("the server did not finish the list")
}
