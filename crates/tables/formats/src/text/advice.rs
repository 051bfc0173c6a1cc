//! Advice that more than one text format gives when records seem to be misread.

/// It follows a count of records.
pub(crate) const INVALID_BYTES: &str = "had bytes that are not valid; set the option encoding";
pub(crate) const ANY_MISFIT: &str = "set the option mode=FAILFAST to stop at one";
pub(crate) const DATE_ADVICE: &str =
    "set the option dateFormat or timestampFormat to the pattern, such as dd/MM/yyyy";
pub(crate) const NUMBER_ADVICE: &str =
    "no option reads those, so read them as text and use try_to_number or regexp_replace";
