# Installs the Prometheus node exporter as a systemd service, from a release's .tar.gz or from the bare program.
#
#   install_prefix        Where the files go; default /. Under any other prefix nothing uses root or a service.
#   node_exporter_url     Where the host downloads it; or
#   node_exporter_file    its name in the folder files/ beside this playbook.
#   node_exporter_sha256  The SHA-256 of that download or file. Required.
#   node_exporter_listen  Default :9100, which is every interface. The exporter asks for no login.
- name: Node exporter
  hosts: all
  gather_facts: false
  become: "{{ system_wide }}"
  vars:
    prefix: "{{ install_prefix | default('/') | regex_replace('/+$', '') }}"
    system_wide: "{{ prefix == '' }}"
    # A folder for each checksum makes an upgrade a change of the unit, and so a restart.
    release: "{{ prefix }}/opt/node_exporter/{{ node_exporter_sha256 | lower }}"
    packed: "{{ node_exporter_url | default(node_exporter_file) is search('[.](tar[.]gz|tgz)($|[?])') }}"
    download: "{{ release }}/{{ 'release.tar.gz' if packed else 'node_exporter' }}"

  tasks:
    - name: Check the settings
      ansible.builtin.assert:
        that:
          - node_exporter_sha256 | default('') is match('[0-9A-Fa-f]{64}$')
          - (node_exporter_url is defined) != (node_exporter_file is defined)
        fail_msg: Set node_exporter_sha256, and either node_exporter_url or node_exporter_file.
        quiet: true

    - name: Check the local file
      ansible.builtin.stat:
        path: "{{ playbook_dir }}/files/{{ node_exporter_file }}"
        checksum_algorithm: sha256
        follow: true
      delegate_to: localhost
      become: false
      register: local_file
      failed_when: local_file.stat.checksum | default('') != node_exporter_sha256 | lower
      when: node_exporter_file is defined

    - name: Create the folders
      ansible.builtin.file:
        path: "{{ item }}"
        state: directory
        mode: "0755"
      loop: ["{{ release }}", "{{ prefix }}/etc/systemd/system"]

    - name: Upload the release
      ansible.builtin.copy:
        src: "files/{{ node_exporter_file }}"
        dest: "{{ download }}"
        mode: "0755"
      when: node_exporter_file is defined

    - name: Download the release
      ansible.builtin.get_url:
        url: "{{ node_exporter_url }}"
        checksum: sha256:{{ node_exporter_sha256 }}
        dest: "{{ download }}"
        mode: "0755"
      when: node_exporter_url is defined

    - name: Unpack the release
      ansible.builtin.unarchive:
        src: "{{ download }}"
        remote_src: true
        dest: "{{ release }}"
        extra_opts: [--strip-components=1, --no-same-owner]
        creates: "{{ release }}/node_exporter"
      when: packed and not ansible_check_mode

    - name: Write the unit
      ansible.builtin.copy:
        dest: "{{ prefix }}/etc/systemd/system/node_exporter.service"
        content: |
          [Unit]
          Description=Prometheus node exporter
          After=network.target

          [Service]
          ExecStart="{{ release }}/node_exporter" --web.listen-address={{ node_exporter_listen | default(':9100') }}
          DynamicUser=yes
          Restart=on-failure

          [Install]
          WantedBy=multi-user.target
        mode: "0644"
      register: unit

    - name: Run the exporter
      ansible.builtin.systemd_service:
        name: node_exporter
        enabled: true
        daemon_reload: "{{ unit is changed }}"
        state: "{{ 'restarted' if unit is changed else 'started' }}"
      when: system_wide and not ansible_check_mode
