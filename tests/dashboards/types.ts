// Grafana's types leave a panel's options open. These tie them to the kind of panel.
import type { Dashboard, FieldConfigSource, Panel } from '@grafana/schema';
import type * as stat from '@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen';
import type * as table from '@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen';
import type * as graph from '@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen';

// JSON has no enums, only their values.
type Plain<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: Plain<T[K]> } : T;

type PanelOf<Kind, Options, Custom> = Omit<Panel, 'type' | 'options' | 'fieldConfig'> & {
  type: Kind;
  options: Options;
  fieldConfig: {
    defaults: Omit<FieldConfigSource['defaults'], 'custom'> & { custom?: Custom };
    overrides: FieldConfigSource['overrides'];
  };
};

export type Checked = Plain<
  Omit<Dashboard, 'panels'> & {
    panels: Array<
      | PanelOf<'stat', stat.Options, never>
      | PanelOf<'table', table.Options, table.FieldConfig>
      | PanelOf<'timeseries', graph.Options, graph.FieldConfig>
    >;
  }
>;
