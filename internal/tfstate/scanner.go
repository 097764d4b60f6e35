package tfstate

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"strings"
)

const (
	// fieldLimit bounds a key, an id or a set of tags.
	fieldLimit = 64 << 10
	unlimited  = math.MaxInt
	maxDepth   = 10000
)

// scanner walks JSON. Unlike json.Decoder, which buffers each string whole, it can pass over a value
// of any size in constant memory. Its errors give positions and never content, which may be secret.
type scanner struct {
	in     *bufio.Reader
	offset int64
	depth  int
	// kept collects the value being read, until it would pass room.
	kept []byte
	room int
	// checksum, if set, gets all that is read but white space.
	checksum hash.Hash
}

func newScanner(r io.Reader) *scanner {
	return &scanner{in: bufio.NewReaderSize(r, 64<<10)}
}

// object calls member for each key, and member must consume the value. null counts as empty.
func (s *scanner) object(member func(key string) error) error {
	return s.sequence('{', '}', func() error {
		var key string
		if err := s.expectNext('"'); err != nil {
			return err
		}
		if err := decode(s, "a key", &key); err != nil {
			return err
		}
		if err := s.expect(':'); err != nil {
			return err
		}
		return member(key)
	})
}

// array calls element for each element, which it must consume. null counts as empty.
func (s *scanner) array(element func() error) error {
	return s.sequence('[', ']', element)
}

// decode reads the next value, which must be small, into dest.
func decode[T any](s *scanner, what string, dest *T) error {
	raw, err := s.raw(fieldLimit)
	if err != nil {
		return err
	}
	if json.Unmarshal(raw, dest) != nil {
		return fmt.Errorf("%s before byte %d has the wrong type or size", what, s.offset)
	}
	return nil
}

// raw returns the next value without white space, or nil if it is longer than limit.
func (s *scanner) raw(limit int) ([]byte, error) {
	s.kept, s.room = nil, limit
	err := s.skip()
	kept := s.kept
	s.kept, s.room = nil, 0
	if err == nil && kept != nil && !json.Valid(kept) {
		return nil, s.malformed()
	}
	return kept, err
}

// skip consumes one value.
func (s *scanner) skip() error {
	c, err := s.peek()
	switch {
	case err != nil:
		return err
	case c == '"':
		return s.skipString()
	case c == '[':
		return s.sequence('[', ']', s.skip)
	case c != '{':
		return s.skipLiteral()
	}
	return s.sequence('{', '}', func() error {
		if err := s.skipString(); err != nil {
			return err
		}
		if err := s.expect(':'); err != nil {
			return err
		}
		return s.skip()
	})
}

func (s *scanner) sequence(open, closing byte, item func() error) error {
	if c, _ := s.peek(); c == 'n' {
		return s.skipLiteral()
	}
	if err := s.expect(open); err != nil {
		return err
	}
	if s.depth++; s.depth > maxDepth {
		return fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	for first := true; ; first = false {
		c, err := s.peek()
		if err == nil && c == closing {
			s.depth--
			return s.expect(closing)
		}
		if err == nil && !first {
			err = s.expect(',')
		}
		if err == nil {
			err = item()
		}
		if err != nil {
			return err
		}
	}
}

func (s *scanner) skipString() error {
	if err := s.expect('"'); err != nil {
		return err
	}
	for escaped := false; ; {
		window, err := s.window()
		if err != nil {
			return err
		}
		for i, c := range window {
			if c == '"' && !escaped {
				s.take(window[:i+1])
				return nil
			}
			escaped = c == '\\' && !escaped
		}
		s.take(window)
	}
}

// skipLiteral consumes a number, true, false or null.
func (s *scanner) skipLiteral() error {
	var text []byte
	for len(text) < fieldLimit {
		window, err := s.window()
		if err != nil {
			return err
		}
		if strings.IndexByte(",]} \t\r\n", window[0]) >= 0 {
			break
		}
		text = append(text, window[0])
		s.take(window[:1])
	}
	if !json.Valid(text) {
		return s.malformed()
	}
	return nil
}

// end checks that only white space is left.
func (s *scanner) end() error {
	_, err := s.peek()
	switch {
	case errors.Is(err, errCutShort):
		return nil
	case err != nil:
		return err
	}
	return s.malformed()
}

func (s *scanner) expect(want byte) error {
	if err := s.expectNext(want); err != nil {
		return err
	}
	s.take([]byte{want})
	return nil
}

func (s *scanner) expectNext(want byte) error {
	c, err := s.peek()
	if err == nil && c != want {
		return s.malformed()
	}
	return err
}

// peek drops white space and returns the byte after it.
func (s *scanner) peek() (byte, error) {
	for {
		window, err := s.window()
		if err != nil {
			return 0, err
		}
		for i, c := range window {
			if c != ' ' && c != '\n' && c != '\t' && c != '\r' {
				s.drop(i)
				return c, nil
			}
		}
		s.drop(len(window))
	}
}

var errCutShort = errors.New("it is cut short")

// window returns at least one unread byte.
func (s *scanner) window() ([]byte, error) {
	if _, err := s.in.Peek(1); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w at byte %d", errCutShort, s.offset)
	} else if err != nil {
		return nil, err
	}
	return s.in.Peek(s.in.Buffered())
}

// take consumes the next bytes, which are b, and keeps them if there is room.
func (s *scanner) take(b []byte) {
	if s.checksum != nil {
		s.checksum.Write(b)
	}
	if len(b) <= s.room {
		s.kept, s.room = append(s.kept, b...), s.room-len(b)
	} else {
		s.kept, s.room = nil, 0
	}
	s.drop(len(b))
}

func (s *scanner) drop(n int) {
	_, _ = s.in.Discard(n) // Cannot fail: these bytes are buffered.
	s.offset += int64(n)
}

func (s *scanner) malformed() error {
	return fmt.Errorf("unexpected text at byte %d", s.offset)
}
