package supervise

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"
)

// The first byte of each relayed line says which of Terraform's streams it came from.
const (
	Stdout = '1'
	Stderr = '2'
)

// drainLimit is how long a pipe may stay open and silent after Terraform has ended.
const drainLimit = 2 * time.Second

// relay copies Terraform's output to the agent for as long as the agent listens, and keeps
// reading when it does not.
type relay struct {
	pipes   []*os.File
	copying sync.WaitGroup
	ended   atomic.Bool

	mu         sync.Mutex
	agent      *bufio.Writer
	transcript io.Writer
}

// startRelayed starts cmd and relays to agent each of its streams that has no other place to go.
func startRelayed(cmd *exec.Cmd, agent, transcript io.Writer) (*relay, error) {
	r := &relay{agent: bufio.NewWriterSize(agent, 64<<10), transcript: transcript}
	for stream, target := range map[byte]*io.Writer{Stdout: &cmd.Stdout, Stderr: &cmd.Stderr} {
		if *target != nil {
			continue
		}
		reader, writer, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer writer.Close()
		*target = writer
		r.pipes = append(r.pipes, reader)
		r.copying.Go(func() { r.copy(stream, reader) })
	}
	return r, cmd.Start()
}

func (r *relay) copy(stream byte, pipe *os.File) {
	var line shortener
	reader := bufio.NewReaderSize(pipe, 64<<10)
	for {
		if r.ended.Load() {
			_ = pipe.SetReadDeadline(time.Now().Add(drainLimit))
		}
		part, err := reader.ReadSlice('\n')
		line.add(bytes.TrimSuffix(part, []byte("\n")))
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if text := line.take(); err == nil || len(text) > 0 {
			waiting, _ := reader.Peek(reader.Buffered())
			r.send(stream, text, bytes.IndexByte(waiting, '\n') < 0)
		}
		if err != nil {
			return
		}
	}
}

// send ignores write errors: neither a dead agent nor a full disk may stop Terraform.
func (r *relay) send(stream byte, line []byte, flush bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change := bytes.Contains(line, []byte(`"type":"apply_`)) && !bytes.Contains(line, []byte(`"type":"apply_progress"`))
	line = append(line, '\n')
	if change && stream == Stdout {
		_, _ = r.transcript.Write(line)
	}
	_ = r.agent.WriteByte(stream)
	_, _ = r.agent.Write(line)
	if flush {
		_ = r.agent.Flush()
	}
}

// finish relays what is left in the pipes.
func (r *relay) finish() {
	r.ended.Store(true)
	for _, pipe := range r.pipes {
		_ = pipe.SetReadDeadline(time.Now().Add(drainLimit))
	}
	r.copying.Wait()
}
