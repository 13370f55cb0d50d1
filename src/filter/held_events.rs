//! Holds caps back until a tag has had its chance to arrive.
//!
//! A decoder sends caps, then a segment, then tags. If the orientation tag swaps the picture's sides, caps that went
//! downstream before it were wrong, and an encoder may already have refused them. So the caps wait for the next frame,
//! and the events behind them wait too, to keep their order.

use std::collections::VecDeque;

use gst::EventType;
use gst::prelude::*;
use gst_base::prelude::*;
use parking_lot::Mutex;

use super::Filter;

#[derive(Default)]
pub(super) struct HeldEvents(Mutex<VecDeque<gst::Event>>);

impl HeldEvents {
    /// Whether the event stands in for a frame, so that no tag can come before it any more.
    pub fn is_released_by(event: &gst::Event) -> bool {
        matches!(event.type_(), EventType::Eos | EventType::Gap | EventType::SegmentDone)
    }

    pub fn is_holding(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Returns the event if it is to go on now.
    pub fn hold_if_waiting(&self, element: &Filter, event: gst::Event) -> Option<gst::Event> {
        let starts_a_wait = matches!(event.view(), gst::EventView::Caps(caps) if needs_wait(element, caps.caps()));
        let mut held = self.0.lock();
        if event.type_() == EventType::FlushStop {
            // A flush discards these from a pad as well.
            held.retain(|held| held.is_sticky() && held.type_() != EventType::Segment);
            return Some(event);
        }
        if !event.is_serialized() || held.is_empty() && !starts_a_wait {
            return Some(event);
        }
        match held.iter_mut().find(|held| [held.type_(), event.type_()] == [EventType::Caps; 2]) {
            Some(earlier_caps) => *earlier_caps = event,
            None => held.push_back(event),
        }
        None
    }

    /// Forwards the events in order. If the caps are refused, all stay held and the result is false.
    pub fn release(&self, forward: impl Fn(gst::Event) -> bool) -> bool {
        while let Some(event) = self.pop() {
            if !forward(event.clone()) && event.type_() == EventType::Caps {
                self.0.lock().push_front(event);
                return false;
            }
        }
        true
    }

    fn pop(&self) -> Option<gst::Event> {
        self.0.lock().pop_front()
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

/// Some elements repeat their caps whenever they are asked to reconfigure. Those change nothing, and need not wait.
fn needs_wait(element: &Filter, caps: &gst::CapsRef) -> bool {
    let subclass = element.subclass();
    subclass.waits_for_tags()
        && (subclass.has_new_settings() || element.sink_pad().current_caps().as_deref() != Some(caps))
}
