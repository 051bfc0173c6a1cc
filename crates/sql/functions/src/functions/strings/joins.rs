//! Functions that put pieces of text together.

use arrow::array::{ArrayRef, AsArray};
use firesteel_types::{Result, Type, invalid};

use super::searches::finders;
use crate::buffer::TextBuffer;
use crate::coercion::Text;
use crate::functions::arrays::concat_lists;
use crate::kernel::{Call, Elements, Pieces, Reader};
use crate::registry::Registry;
use crate::sizes::check_bytes;
use crate::{Builder, Expr};

pub(super) fn register(r: &mut Registry) {
    r.typed("concat", "any...", concatenated_type, |c| {
        if c.ty.is_nested() {
            return concat_lists(c);
        }
        let args = Vec::from_iter(c.args.iter().map(Pieces::new));
        c.write_rows(|row, out| {
            args.iter().try_for_each(|arg| arg.get(row).map(|it| it.push_to(out)))
        })
    })
    .infallible();
    r.rule("concat_ws", "string, any...", |b, args| {
        Ok(Expr { nullable: args[0].nullable, ..b.call("__concat_ws", args)? })
    });
    r.typed("__concat_ws", "any...", cast_to_texts, concat_with_separator);
    r.add("elt", "int, string, string... -> string?", |c| {
        let numbers = Reader::<i64>::new(&c.args[0]);
        let choices = Vec::from_iter(c.args[1..].iter().map(Pieces::new));
        c.write_rows(|row, out| {
            let number = numbers.get(row)?;
            let missing =
                || invalid!("INVALID_ARRAY_INDEX", "`elt` has no choice number {number}.");
            let choice = c.valid_or(choices.get((number - 1) as usize), missing);
            Some(choice.map(|choice| choice?.get(row).map(|piece| piece.push_to(out))))
        })
    });
    r.add("replace", "string, string, string='' -> string", replace);
}

fn concatenated_type(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    if args.iter().any(|arg| matches!(arg.ty, Type::Array(..))) {
        return b.unify("concat", args, Text::Promoted);
    }
    let are_binary = !args.is_empty() && args.iter().all(|arg| arg.ty == Type::Binary);
    let ty = if are_binary { Type::Binary } else { Type::String };
    args.iter_mut().try_for_each(|arg| b.recast(arg, &ty))?;
    Ok(ty)
}

#[expect(clippy::ptr_arg, reason = "it is a typing rule")]
fn cast_to_texts(b: &Builder, args: &mut Vec<Expr>) -> Result<Type> {
    for arg in args.iter_mut() {
        let ty = if arg.ty.is_nested() { Type::array(Type::String, true) } else { Type::String };
        b.recast(arg, &ty)?;
    }
    Ok(Type::String)
}

/// Writes the parts of one value with a separator between them.
pub(crate) struct Joiner<'a> {
    function: &'static str,
    separator: &'a [u8],
    /// Where the value starts, once it has a part.
    start: Option<usize>,
}

impl<'a> Joiner<'a> {
    /// `function` is what to blame if the value would be too long.
    pub(crate) fn new(function: &'static str, separator: &'a [u8]) -> Self {
        Self { function, separator, start: None }
    }

    /// Fails if the separators between this many parts are already too long.
    #[inline]
    pub(crate) fn check_room(&self, parts: usize) -> Result<()> {
        check_bytes(self.function, self.separator.len() * parts.saturating_sub(1))
    }

    /// Appends the separator, unless the part that comes next is the first.
    #[inline]
    pub(crate) fn start_part(&mut self, out: &mut Vec<u8>) -> Result<()> {
        match self.start {
            Some(start) => {
                out.push_short(self.separator);
                check_bytes(self.function, out.len() - start)
            }
            None => {
                self.start = Some(out.len());
                Ok(())
            }
        }
    }
}

/// `concat_ws`, whose arguments are strings or arrays of them. It skips nulls.
fn concat_with_separator(c: &Call<'_>) -> Result<ArrayRef> {
    let separators = Reader::<&[u8]>::new(&c.args[0]);
    let args = Vec::from_iter(c.args[1..].iter().map(|arg| match arg.as_list_opt::<i32>() {
        Some(lists) => (Some(Reader::<Elements>::new(arg)), Pieces::new(lists.values())),
        None => (None, Pieces::new(arg)),
    }));
    let write_row = |row: usize, out: &mut Vec<u8>, mut joiner: Joiner<'_>| {
        for (lists, texts) in &args {
            let positions = match lists {
                Some(lists) => lists.get(row).unwrap_or_default(),
                None => row as u32..row as u32 + 1,
            };
            joiner.check_room(positions.len())?;
            for text in positions.filter_map(|at| texts.get(at as usize)) {
                joiner.start_part(out)?;
                text.push_to(out);
            }
        }
        Ok(())
    };
    c.write_rows(|row, out| {
        Some(write_row(row, out, Joiner::new("concat_ws", separators.get(row)?)))
    })
}

fn replace(c: &Call<'_>) -> Result<ArrayRef> {
    let mut finders = finders();
    c.write(|out: &mut Vec<u8>, text: &[u8], old: &str, new: &[u8]| {
        let mut copied = 0;
        if !old.is_empty() {
            let finder = finders.get(old)?;
            let growth = new.len().saturating_sub(old.len());
            let check = |matches: usize| check_bytes("replace", text.len() + matches * growth);
            // Counting the matches is a second search, so only a result that may be too long pays.
            check(text.len()).or_else(|_| check(finder.find_iter(text).count()))?;
            while let Some(distance) = finder.find(&text[copied..]) {
                out.push_part(text, copied..copied + distance);
                out.push_short(new);
                copied += distance + old.len();
            }
        }
        out.extend_from_slice(&text[copied..]);
        Ok(())
    })
}
