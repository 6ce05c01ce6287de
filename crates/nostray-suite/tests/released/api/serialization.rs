//! The types of `nostray` that implement the traits of serde.

use nostray::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

fn serde_traits()
where
    EndedBy: Serialize + DeserializeOwned,
    Ending: Serialize + DeserializeOwned,
    Fate: Serialize + DeserializeOwned,
    Judgement: Serialize + DeserializeOwned,
    Member: Serialize + DeserializeOwned,
    Outcome: Serialize + DeserializeOwned,
    Verdict: Serialize + DeserializeOwned,
    Description: Serialize + DeserializeOwned,
    Process: Serialize + DeserializeOwned,
    Loss: Serialize + DeserializeOwned,
    Signal: Serialize + DeserializeOwned,
    Stream: Serialize + DeserializeOwned,
{
}
