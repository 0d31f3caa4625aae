//! An answer with all that is needed to apply it: `model.json`, and the features file if there is one.

use std::io::Write;
use std::path::Path;

use fedsa_common::Fault;
use fedsa_problems::decision::{FeatureRows, FeatureSource};
use fedsa_problems::{Answer, Layout, SharedFiles, table_fault};
use fedsa_spec::{Features, Missing, Problem};
use fedsa_tables::Input;
use serde::{Deserialize, Serialize};

use crate::Job;
use crate::folder::{RunFolder, read_answer, read_json};

const MODEL: &str = "model.json";
const FEATURES: &str = "model-features.csv";
const MODEL_FORMAT: u32 = 1;

/// A trained value function, policy or regression.
#[derive(Serialize, Deserialize)]
pub struct Model {
    format: u32,
    pub(crate) layout: Layout,
    /// In output units.
    pub(crate) theta: Vec<f64>,
    pub(crate) unvisited: Vec<u32>,
    /// The first agent's.
    pub(crate) features: Features,
    pub(crate) fills_empty_cells: bool,
    #[serde(skip)]
    features_file: Option<Input>,
}

impl Model {
    pub(crate) const FILES: [&str; 2] = [MODEL, FEATURES];

    pub(crate) fn new(job: &Job, layout: &Layout, theta: &[f64], unvisited: Vec<u32>) -> Result<Self, Fault> {
        let features = job.spec.agents[0].settings.features.clone();
        let features_file = match &features {
            Features::File(name) => {
                Some(Input::bytes(name.clone(), job.shared_inputs()[name].to_bytes().map_err(table_fault)?))
            }
            _ => None,
        };
        let fills_empty_cells = matches!(
            &job.spec.problem,
            Problem::LeastSquares(regression) | Problem::Logistic(regression) if regression.missing == Missing::Mean
        );
        let (layout, theta) = (layout.clone(), theta.to_vec());
        Ok(Self { format: MODEL_FORMAT, layout, theta, unvisited, features, fills_empty_cells, features_file })
    }

    /// The model in a run's folder.
    pub fn load(folder: &Path) -> Result<Self, Fault> {
        let path = folder.join(MODEL);
        let model = read_json::<Self>(&path, MODEL_FORMAT)?.filter(Self::is_sound);
        let Some(model) = model else {
            // The result tells why there is none, unless the model itself is at fault.
            read_answer(folder)?;
            return Err(Fault::bad_input(format!(
                "{} is missing or damaged; run the job again with another --out",
                path.display()
            )));
        };
        Ok(Self { features_file: Some(Input::path(folder.join(FEATURES))), ..model })
    }

    /// What each coordinate of its θ means.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    fn is_sound(&self) -> bool {
        let shape = self.layout.shape();
        self.layout.is_sound()
            && self.theta.len() == shape.dim()
            && self.unvisited.iter().all(|&index| shape.tabular && (index as usize) < shape.dim())
    }

    pub(crate) fn save(&self, folder: &RunFolder) -> Result<(), Fault> {
        if let Some(file) = &self.features_file {
            let bytes = file.to_bytes().map_err(table_fault)?;
            folder.write(FEATURES, |copy| copy.write_all(&bytes))?;
        }
        folder.write_json(MODEL, self)
    }

    pub(crate) fn feature_source(&self) -> Result<Option<FeatureSource>, Fault> {
        let Layout::Decision(vocabulary) = &self.layout else { return Ok(None) };
        let name = if let Features::File(name) = &self.features { Some(name.clone()) } else { None };
        FeatureSource::new(&self.features, &SharedFiles::new(name.zip(self.features_file.clone())), vocabulary.control)
    }

    pub(crate) fn feature_rows(&self) -> Result<Option<FeatureRows>, Fault> {
        let (Layout::Decision(vocabulary), Some(source)) = (&self.layout, self.feature_source()?) else {
            return Ok(None);
        };
        FeatureRows::new(&source, vocabulary, &vec![1.0; self.theta.len()]).map(Some)
    }

    pub(crate) fn answer(&self, exact: Option<&[f64]>, features: Option<&FeatureRows>) -> Answer<'_> {
        self.layout.answer(&self.theta, exact, &self.unvisited, features)
    }
}
