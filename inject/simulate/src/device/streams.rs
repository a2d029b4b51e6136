//! Streams, events, and graphs that are captured from streams.

use std::collections::BTreeMap;
use std::time::Instant;

use super::{Context, Job, Machine, new_handle};
use crate::abi::Handle;
use crate::errors::{
    CAPTURE_INVALIDATED, CAPTURE_UNSUPPORTED, ILLEGAL_STATE, INVALID_HANDLE, INVALID_VALUE, Result,
};

/// Handles up to this one name the default streams.
const LAST_DEFAULT: Handle = 2;

#[derive(Clone, Copy)]
pub struct Stream {
    pub context: Context,
    pub flags: u32,
    pub priority: i32,
    /// The graph that it is capturing into.
    capture: Option<Handle>,
}

#[derive(Default)]
struct Event {
    is_timed: bool,
    /// When it was last recorded, and how many jobs had been queued by then.
    recorded: Option<(Instant, u64)>,
    /// The capture in which it was last recorded.
    capture: Option<Handle>,
}

struct Capture {
    origin: Handle,
    jobs: Vec<Job>,
    is_invalid: bool,
}

#[derive(Default)]
pub(super) struct Streams {
    streams: BTreeMap<Handle, Stream>,
    events: BTreeMap<Handle, Event>,
    /// By the handle that the graph will have.
    captures: BTreeMap<Handle, Capture>,
    /// Both graphs and their executable forms.
    graphs: BTreeMap<Handle, Vec<Job>>,
}

impl Machine {
    pub fn create_stream(&mut self, context: Context, flags: u32, priority: i32) -> Handle {
        let handle = new_handle();
        self.streams.streams.insert(
            handle,
            Stream {
                context,
                flags,
                priority,
                capture: None,
            },
        );
        handle
    }

    pub fn destroy_stream(&mut self, stream: Handle) -> Result {
        self.streams
            .streams
            .remove(&stream)
            .map(drop)
            .ok_or(INVALID_HANDLE)
    }

    /// A stream, or the default one of `context`.
    pub fn stream(&self, stream: Handle, context: Context) -> Result<Stream> {
        let default = Stream {
            context,
            flags: 0,
            priority: 0,
            capture: None,
        };
        Ok(self.check_stream(stream)?.unwrap_or(default))
    }

    /// `None` for a default stream.
    pub(super) fn check_stream(&self, stream: Handle) -> Result<Option<Stream>> {
        let created = || {
            self.streams
                .streams
                .get(&stream)
                .copied()
                .ok_or(INVALID_HANDLE)
        };
        (stream > LAST_DEFAULT).then(created).transpose()
    }

    fn capture_of(&self, stream: Handle) -> Result<Option<Handle>> {
        Ok(self.check_stream(stream)?.and_then(|stream| stream.capture))
    }

    /// A wait for a stream that is capturing is an error, and spoils the capture. `None` stands for
    /// the whole device. A default stream also waits for each stream that is not non-blocking.
    fn refuse_wait_in_capture(&mut self, stream: Option<Handle>) -> Result {
        const NON_BLOCKING: u32 = 1;
        stream.map(|stream| self.check_stream(stream)).transpose()?;
        let mut result = Ok(());
        if self.streams.captures.is_empty() {
            return result;
        }
        for (&handle, own) in &self.streams.streams {
            let is_waited_for = stream.is_none_or(|stream| {
                stream == handle || (stream <= LAST_DEFAULT && own.flags & NON_BLOCKING == 0)
            });
            if let Some(capture) = own.capture.filter(|_| is_waited_for) {
                self.streams
                    .captures
                    .entry(capture)
                    .and_modify(|capture| capture.is_invalid = true);
                result = Err(CAPTURE_UNSUPPORTED);
            }
        }
        result
    }

    /// Waits for a stream, or for the whole device.
    pub fn wait(&mut self, stream: Option<Handle>) -> Result {
        self.refuse_wait_in_capture(stream)?;
        self.drain();
        self.healthy()
    }

    pub fn poll(&mut self, stream: Handle) -> Result {
        self.refuse_wait_in_capture(Some(stream))?;
        self.poll_for(self.queued())
    }

    pub fn create_event(&mut self, flags: u32) -> Handle {
        const DISABLE_TIMING: u32 = 2;
        let (handle, is_timed) = (new_handle(), flags & DISABLE_TIMING == 0);
        self.streams.events.insert(
            handle,
            Event {
                is_timed,
                ..Event::default()
            },
        );
        handle
    }

    pub fn destroy_event(&mut self, event: Handle) -> Result {
        self.streams
            .events
            .remove(&event)
            .map(drop)
            .ok_or(INVALID_HANDLE)
    }

    fn event(&mut self, event: Handle) -> Result<&mut Event> {
        self.streams.events.get_mut(&event).ok_or(INVALID_HANDLE)
    }

    pub fn record_event(&mut self, event: Handle, stream: Handle) -> Result {
        let (capture, queued) = (self.capture_of(stream)?, self.queued());
        let event = self.event(event)?;
        (event.recorded, event.capture) = (Some((Instant::now(), queued)), capture);
        Ok(())
    }

    /// A stream that waits for a captured event joins that capture.
    pub fn make_stream_wait(&mut self, stream: Handle, event: Handle) -> Result {
        self.check_stream(stream)?;
        let capture = self
            .event(event)?
            .capture
            .filter(|capture| self.streams.captures.contains_key(capture));
        self.streams
            .streams
            .entry(stream)
            .and_modify(|stream| stream.capture = stream.capture.or(capture));
        Ok(())
    }

    pub fn wait_for_event(&mut self, event: Handle) -> Result {
        self.event(event)?;
        self.drain();
        self.healthy()
    }

    pub fn poll_event(&mut self, event: Handle) -> Result {
        let queued = self.event(event)?.recorded.map_or(0, |(_, queued)| queued);
        self.poll_for(queued)
    }

    /// The time between the calls that recorded them, since the work itself takes none.
    pub fn milliseconds_between(&mut self, events: [Handle; 2]) -> Result<f32> {
        let [start, end] = events.map(|handle| -> Result<Instant> {
            let event = self.event(handle)?;
            let (time, queued) = event
                .recorded
                .filter(|_| event.is_timed)
                .ok_or(INVALID_HANDLE)?;
            self.poll_for(queued).map(|()| time)
        });
        Ok(end?.saturating_duration_since(start?).as_secs_f32() * 1000.0)
    }

    pub fn begin_capture(&mut self, stream: Handle) -> Result {
        if self
            .check_stream(stream)?
            .ok_or(CAPTURE_UNSUPPORTED)?
            .capture
            .is_some()
        {
            return Err(ILLEGAL_STATE);
        }
        let graph = new_handle();
        self.streams
            .streams
            .entry(stream)
            .and_modify(|stream| stream.capture = Some(graph));
        self.streams.captures.insert(
            graph,
            Capture {
                origin: stream,
                jobs: Vec::new(),
                is_invalid: false,
            },
        );
        Ok(())
    }

    /// Adds `job` to the capture of `stream`, and says whether there is one.
    pub(super) fn capture(&mut self, job: Job, stream: Handle) -> Result<bool> {
        match self
            .capture_of(stream)?
            .and_then(|graph| self.streams.captures.get_mut(&graph))
        {
            Some(capture) if capture.is_invalid => Err(CAPTURE_INVALIDATED),
            Some(capture) => {
                capture.jobs.push(job);
                Ok(true)
            }
            None => Ok(false),
        }
    }

    /// The `CUstreamCaptureStatus` of `stream`, and the graph that it is capturing into, or 0.
    pub fn capture_status(&self, stream: Handle) -> Result<(i32, Handle)> {
        let graph = self.capture_of(stream)?.unwrap_or(0);
        let status = self
            .streams
            .captures
            .get(&graph)
            .map_or(0, |capture| 1 + i32::from(capture.is_invalid));
        Ok((status, graph))
    }

    pub fn end_capture(&mut self, stream: Handle) -> Result<Handle> {
        let is_origin = |graph: &Handle| {
            self.streams
                .captures
                .get(graph)
                .is_some_and(|own| own.origin == stream)
        };
        let graph = self
            .capture_of(stream)?
            .filter(is_origin)
            .ok_or(ILLEGAL_STATE)?;
        for stream in self.streams.streams.values_mut() {
            stream.capture.take_if(|own| *own == graph);
        }
        let capture = self
            .streams
            .captures
            .remove(&graph)
            .filter(|capture| !capture.is_invalid);
        self.streams
            .graphs
            .insert(graph, capture.ok_or(CAPTURE_INVALIDATED)?.jobs);
        Ok(graph)
    }

    pub fn graph(&self, graph: Handle) -> Result<&[Job]> {
        Ok(self.streams.graphs.get(&graph).ok_or(INVALID_VALUE)?)
    }

    pub fn instantiate(&mut self, graph: Handle) -> Result<Handle> {
        let (jobs, executable) = (self.graph(graph)?.to_vec(), new_handle());
        self.streams.graphs.insert(executable, jobs);
        Ok(executable)
    }

    pub fn update_graph(&mut self, executable: Handle, graph: Handle) -> Result {
        self.graph(executable)?;
        self.streams
            .graphs
            .insert(executable, self.graph(graph)?.to_vec());
        Ok(())
    }

    pub fn destroy_graph(&mut self, graph: Handle) -> Result {
        self.streams
            .graphs
            .remove(&graph)
            .map(drop)
            .ok_or(INVALID_VALUE)
    }

    pub fn launch_graph(&mut self, executable: Handle, stream: Handle) -> Result {
        self.check_stream(stream)?;
        for job in self.graph(executable)?.to_vec() {
            if !self.capture(job, stream)? {
                self.enqueue(job);
            }
        }
        Ok(())
    }
}
