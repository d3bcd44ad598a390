//! Taking back a payment, in whole or in part.

use super::flow::Amount;
use super::window::Held;
use super::{Graph, Node, Touch};
use crate::event::{Amendment, Event};

impl Graph {
    /// Leaves the graph as it would be if the payment had been of the amount that is left, or had not been made.
    pub(super) fn amend(&mut self, Amendment { id, payment, rest }: &Amendment) {
        let Some(src) = self.find(&payment.src) else { return };
        // The links to shared things go only with the whole payment.
        for leg in payment.event().legs().take(if rest.is_some() { 1 } else { usize::MAX }) {
            self.amend_leg(src, Event { id, ..leg }, *rest);
        }
    }

    fn amend_leg(&mut self, src: Node, Event { dst, id, time, amount, .. }: Event<'_>, rest: Option<f64>) {
        let Some(dst) = self.find(dst) else { return };
        // In a cluster only the owner could tell, and all must agree.
        if self.peers.is_alone() && self.window.as_ref().is_some_and(|it| it.place(dst, 0, time, amount).is_none()) {
            return;
        }
        for (node, side) in self.kinds.sides(src, dst) {
            match rest {
                Some(_) => self.touch(node, Touch::Record),
                None => self.note_loss(node, Touch::Record),
            }
            if !self.share().owns(node) {
                continue;
            }
            let flow = &mut self.flows[node][side];
            rest.inspect(|&rest| flow.add(time, Amount::new(rest)));
            match &mut self.window {
                Some(window) => flow.remove(Amount::new(amount), window.amend(node, side, time, amount, rest)),
                None => flow.subtract(Amount::new(amount)),
            }
            self.latest_events[node] = id.into();
        }
        self.totals.count_amount(Amount::new(amount), -1);
        match rest {
            Some(rest) => self.totals.count_amount(Amount::new(rest), 1),
            None => {
                self.window.iter_mut().for_each(|window| window.cancel(Held { time, src, dst }));
                self.unlink(src, dst);
            }
        }
    }
}
